task:
  name: Triangle multiplication
  description: |
    Make AlphaFold 3's outgoing triangle multiplication, forward only, as fast as you can on one
    GPU. You have PyTorch and Triton.

    submission.py defines `custom_kernel(data)`, where `data` is `(x, mask, weights, config)`:

    - `x` is float32, of shape [B, N, N, D], with normal or heavy-tailed (Cauchy) values;
    - `mask` has shape [B, N, N], and is either float32 ones or int64 zeros and ones;
    - `weights` is a dict of float32 tensors, and `config` holds `dim` (D) and `hidden_dim` (128).

    Return a tensor of shape [B, N, N, D], of any float type. `ref_kernel` in reference.py
    defines the result, and every element must be within 0.02 + 0.02 * |reference| of it. It
    is read on the current CUDA stream, so make that stream wait for any other that you use.

    All 18 test cases must pass, with N from 32 to 1024 and D of 128, 256, 384 or 768. Then seven
    cases are timed, in batches of calls made back to back. Every call has new inputs and weights,
    and is checked. As (N, B, D) the cases are (256, 2, 128), (768, 1, 128), (256, 2, 384),
    (512, 1, 128), (1024, 1, 128), (768, 1, 384) and (1024, 1, 384).

    The score is 1000 divided by the geometric mean of the seven mean times, in microseconds.
    Higher is better.
  tips: |
    - The seed is bound by memory traffic. Fuse the norms, gates and mask with the projections.
    - The tolerance leaves room for half precision in the matrix products, once x is normalized.
    - The sum over k is a batched matrix product, if the hidden axis comes first.
    - The first call of each case is not timed, so compile and autotune there.

grader:
  tests: grader
  requires: [gpu]
  setup:
    - uv pip install torch==2.13.0 numpy
  timeout: 1200
  direction: maximize
  parallel:
    max_workers: 1  # Two gradings on one GPU would slow each other down.
  limits:
    memory: 64GB
  preload: [torch]
  cases: cases.yaml
  args:
    program_file: submission.py
    device: cuda  # With `cpu`, small cases run, and the score is not comparable.
    rules_source: CORAL 0.6.0, commit 0af5127c

workspace:
  fixed: [harness.py, reference.py, task.py, utils.py]
