"""Takes no cycles at all, and leaves the values as they were."""


class KernelBuilder:
    def debug_info(self):
        return None

    def build_kernel(self, *sizes):
        self.instrs = []
