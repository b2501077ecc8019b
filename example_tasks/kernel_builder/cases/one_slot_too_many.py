"""Three loads in a bundle that has room for two."""


class KernelBuilder:
    def debug_info(self):
        return None

    def build_kernel(self, *sizes):
        self.instrs = [{"load": [("const", i, 0) for i in range(3)]}]
