"""Reads the last word of memory, and then the word after it."""


class KernelBuilder:
    def debug_info(self):
        return None

    def build_kernel(self, *sizes):
        self.instrs = [
            {"load": [("const", 0, 2565), ("const", 1, 2566)]},
            {"load": [("load", 2, 0)]},
            {"load": [("load", 2, 1)]},
        ]
