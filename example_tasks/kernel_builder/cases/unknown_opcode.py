"""Asks for a gather, which this machine does not have."""


class KernelBuilder:
    def debug_info(self):
        return None

    def build_kernel(self, *sizes):
        self.instrs = [{"load": [("vgather", 0, 8)]}]
