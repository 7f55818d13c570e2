"""Shares a mirror's image with PyTorch on a GPU, and checks each step. lib.rs has the commands."""

import sys
from collections.abc import Callable

import torch
from frame import Frame
from torch.utils.dlpack import from_dlpack

WIDTH, HEIGHT = 4000, 4096
PIXELS = WIDTH * HEIGHT


def keep_busy() -> None:
    """Queues long work on the current stream, so that a missing wait would show."""
    matrix = torch.ones(8192, 8192, device="cuda")
    for _ in range(4):
        matrix = matrix @ matrix


def expect_refusal(work: Callable[[], object], words: str) -> None:
    try:
        work()
    except BufferError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no error about `{words}`")


def share(library: str) -> None:
    frame = Frame(library, True, WIDTH, HEIGHT)
    stream = torch.cuda.current_stream().cuda_stream or 1  # DLPack calls the default stream 1

    frame.fill(3.0)  # on the frame's own stream, which PyTorch's now waits for
    pixels = from_dlpack(frame)
    total = pixels.sum(dtype=torch.float64)
    assert (pixels.shape, pixels.stride()) == ((HEIGHT, WIDTH), (4096, 1))
    assert pixels.dtype == torch.float32
    expect_refusal(frame.sum, "is lent")
    keep_busy()
    pixels *= 2
    del pixels  # ends the loan at once, and the download waits for the product
    assert (frame.sum(), total.item()) == (6 * PIXELS, 3 * PIXELS)

    keep_busy()
    wide = torch.full((HEIGHT, WIDTH + 7), 5.0, device="cuda")
    wide[:, :7] = 1e9
    frame.copy_from(wide[:, 7:], stream)
    assert frame.sum() == 5 * PIXELS
    expect_refusal(lambda: frame.copy_from(wide[:, 7:].half(), stream), "holds float32")
    expect_refusal(lambda: frame.copy_from(wide[:, 7:].T.contiguous().T, stream), "contiguous")
    expect_refusal(lambda: frame.copy_from(torch.ones(1), None), "on the host")

    pixels = from_dlpack(frame.__dlpack__(stream=stream))  # the struct from before DLPack 1.0
    frame = Frame(library, True, WIDTH, HEIGHT)  # the tensor keeps the first frame's memory
    frame.fill(9.0)
    assert (frame.sum(), pixels.sum(dtype=torch.float64).item()) == (9 * PIXELS, 5 * PIXELS)


def main(library: str) -> None:
    share(library)
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        share(library)
    print(f"PyTorch {torch.__version__} shared the image on its default stream and on another")


if __name__ == "__main__":
    main(sys.argv[1])
