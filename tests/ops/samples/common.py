"""Each other file here has `SAMPLES`: by op name, a function that gives tuples of arguments.

That function is passed `array(*shape, low=-2.0, high=2.0, real=False)`, which draws an array.
"""

POSITIVE = (0.3, 2.5)
UNIT = (-0.8, 0.8)


def elementwise(count, domain=(-2.0, 2.0), real=False):
    """Samples of `count` operands in `domain`, or one domain each; complex too unless `real`."""
    domains = domain if isinstance(domain[0], tuple) else [domain] * count

    def samples(array):
        def draw(shapes):
            pairs = zip(shapes, domains, strict=True)
            return tuple(array(*shape, low=a, high=b, real=real) for shape, (a, b) in pairs)

        yield from (draw([shape] * count) for shape in [(), (2, 3), (0, 2)])
        if count > 1:
            yield draw([(2, 1), (3,), (), (1,)][:count])
            yield draw([(), (2,), (2, 1), (1,)][:count])
            for k, (low, high) in enumerate(domains):
                others = draw([(3,)] * count)
                yield (*others[:k], 0.3 * low + 0.7 * high, *others[k + 1 :])

    return samples
