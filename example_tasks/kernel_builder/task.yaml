task:
  name: VLIW kernel
  description: |
    Write the fastest program for a simulated VLIW machine with vector units. The score is the
    number of cycles that it takes. Lower is better, and a wrong result gets no score.

    ## What to write

    kernel_builder.py defines the class `KernelBuilder`. The grader makes one with no arguments,
    calls `build_kernel(forest_height, n_nodes, batch_size, rounds)`, reads its `instrs` and calls
    its `debug_info()`. The builder gets the sizes, never the data. The file runs as `__main__`,
    has no `__file__`, and can import `frozen_problem` and `utils` (both in simulator/) but no
    other file of yours.

    ## The problem

    A perfect binary tree of height 10 is stored as an array of 2047 values. Each of 256 walkers
    has a value, and an index that starts at 0. In each of 16 rounds, for each walker:

        value = myhash(value ^ tree[index])
        index = 2 * index + (1 if value is even else 2), or 0 if that is past the tree

    Memory holds rounds, n_nodes, batch_size and forest_height in words 0 to 3, and the addresses
    of the tree, the indices and the values in words 4 to 6. Those three arrays follow from word
    7, and there is no spare room. Only the final values are checked, on 8 sets of random data.
    Tune mode runs 64 walkers for 4 rounds, on 2 sets.

    ## The machine

    Words are unsigned and 32 bits wide. There are 1536 words of scratch, which serve as
    registers, and a vector is 8 consecutive words. A program is a list of bundles. A bundle maps
    engines to lists of slots, such as `{"alu": [("+", 2, 0, 1)], "load": [("const", 3, 42)]}`,
    and takes one cycle. Its slots all read the state from before it, and their writes land
    together at its end. A bundle holds up to 12 alu, 6 valu, 2 load, 2 store and 1 flow slots.
    simulator/vliw.py defines every instruction, and is the code that grades you.
  tips: |
    - The seed works on one vector at a time, so most slots are empty. Interleave many vectors.
    - `multiply_add` does three of the six hash stages in one slot each.
    - Loads are scarce. Near the root, walkers can only be at a few nodes: select among those.
    - The best known program takes 1363 cycles. To try yours:
      PYTHONPATH=simulator python -c "import kernel_builder as k, utils; print(utils.run_kernel_test(k.KernelBuilder))"

grader:
  tests: grader
  timeout: 120
  direction: minimize
  cases: cases.yaml
  args:
    program_file: kernel_builder.py
    rules_source: CORAL 0.6.0, commit 0af5127c

workspace:
  fixed: [simulator]
