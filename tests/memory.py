import tracemalloc


def peak_bytes(fn, *args):
    """The most memory that `fn(*args)` holds at once, NumPy's arrays included."""
    tracemalloc.start()
    try:
        fn(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
