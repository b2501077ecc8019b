"""Install the full MNIST data in this task. It needs NumPy. SOURCE is one of

- a folder or zip archive with the four IDX files, such as train-images-idx3-ubyte.gz;
- Keras's mnist.npz;
- CORAL's task folder, or any folder with train.npz, test.npz and test_labels.npz. Without
  train.npz, the task keeps the training data that it has.

Example: python prepare.py ~/Downloads/mnist
"""

import io
import math
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np

from pytest_coral.errors import UsageError
from pytest_coral.prepare.install import Prepared, main
from pytest_coral.prepare.source import Source

TASK = Path(__file__).resolve().parent
PIXELS = 28 * 28
TRAINING_IMAGES = 60000
TEST_DIGIT_COUNTS = [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]


def prepare(path):
    source = Source(path, "mnist.npz")
    kind = "not the full set"
    if keras := source.find("mnist.npz"):
        train, test = (
            checked(keras, read_npz(keras, f"x_{part}"), keras, read_npz(keras, f"y_{part}"))
            for part in ("train", "test")
        )
    elif answers := source.find("test_labels.npz", "answers/test_labels.npz"):
        images, training = source.need("test.npz"), source.find("train.npz")
        if not training:
            kind = "the sample or set that the task already had"
            training = Source(TASK / "seed" / "data", "train.npz").need("train.npz")
        train, test = (
            checked(first, read_npz(first, "images"), second, read_npz(second, "labels"))
            for first, second in [(training, training), (images, answers)]
        )
    else:
        train, test = read_idx_pair(source, "train"), read_idx_pair(source, "t10k")

    if np.bincount(test[1]).tolist() != TEST_DIGIT_COUNTS:
        return package(train, test, "The test data is not MNIST's, so scores are not comparable.")
    if len(train[1]) != TRAINING_IMAGES:
        note = f"The test data is MNIST's, but the training data is {kind}, so scores are not"
        return package(train, test, f"{note} comparable.")
    return package(train, test, "The data is the whole of MNIST.", comparable=True)


def read_npz(file, name):
    try:
        return np.lib.npyio.NpzFile(io.BytesIO(file.data))[name]
    except KeyError:
        raise UsageError(f"{file.path}: it has no array {name}. Check that it is MNIST.") from None
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{file.path}: not an .npz file: {error}. Download it again.") from None


def read_idx_pair(source, part):
    images = source.need(f"{part}-images-idx3-ubyte", f"{part}-images.idx3-ubyte")
    labels = source.need(f"{part}-labels-idx1-ubyte", f"{part}-labels.idx1-ubyte")
    return checked(images, read_idx(images, 3), labels, read_idx(labels, 1))


def read_idx(file, dimensions):
    start = 4 + 4 * dimensions
    if len(file.data) >= start and file.data[:4] == bytes([0, 0, 8, dimensions]):
        shape = struct.unpack(f">{dimensions}I", file.data[4:start])
        if len(file.data) == start + math.prod(shape):
            return np.frombuffer(file.data, np.uint8, offset=start).reshape(shape)
    raise UsageError(f"{file.path}: this is not a whole IDX file of bytes. Download it again.")


def checked(images_file, images, labels_file, labels):
    """Flat images and their labels, as bytes."""
    if images.shape[1:] not in [(PIXELS,), (28, 28)] or not len(images):
        raise UsageError(
            f"{images_file.path}: the images have shape {images.shape}, not (n, 28, 28) or "
            f"(n, {PIXELS}). Check that it is MNIST."
        )
    if labels.shape != (len(images),):
        raise UsageError(
            f"{labels_file.path}: the labels have shape {labels.shape}, but there are "
            f"{len(images)} images. Take both from the same set."
        )
    return as_bytes(images_file, images, 255).reshape(-1, PIXELS), as_bytes(labels_file, labels, 9)


def as_bytes(file, values, largest):
    if values.dtype.kind in "iuf" and 0 <= values.min() <= values.max() <= largest:
        whole = values.astype(np.uint8)
        if np.array_equal(whole, values):
            return whole
    raise UsageError(
        f"{file.path}: expected whole numbers from 0 to {largest}. Use the files as published."
    )


def npz(**arrays):
    """The arrays as int64, which is what submissions written for CORAL expect."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{name: each.astype(np.int64) for name, each in arrays.items()})
    return buffer.getvalue()


def package(train, test, note, comparable=False):
    public = {"train.npz": npz(images=train[0], labels=train[1]), "test.npz": npz(images=test[0])}
    return Prepared(public, "test_labels.npz", npz(labels=test[1]), note, comparable)


if __name__ == "__main__":
    sys.exit(main(TASK, __doc__, prepare))
