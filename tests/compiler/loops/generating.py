"""Writes random programs with loops, branches, views and writes. Their values stay bounded."""

HEAD = """import math
import numpy as np

INDICES = np.array([3, 0, 5, 5, 1, -2])

def damp(v, k):
    v[k] = math.tanh(v[k] + v[k - 1])
    if v[0] > 0.3:
        return v[1]
    return v[k] * 0.5

def program(x):
    a, b, c = np.sin(x), np.cos(x * 2), np.linspace(-0.9, 0.8, len(x))
    m, plain = np.outer(a[:6], b), np.full(len(x), 0.3)
    s, t, u, n, kept = x[0], 0.0, 1, 0, [x[1]]
    path = [a * b]
"""
TAIL = """    return result(a, b, c, m, plain, s, t, u, n, kept, path)

def result(a, b, c, m, plain, s, t, u, n, kept, path):
    a[1] += 0.5
    arrays = a @ np.cos(b) + np.sum(c**2 + plain * a) + np.sum(np.sin(m))
    path[-1][2] *= 0.5
    arrays += np.sum(np.cos(np.stack(path)))
    return arrays + s * t + u + n * s + np.sum(np.sin(np.array(kept)))
"""


class Writer:
    """`length` is that of the vectors, which is at least 6."""

    def __init__(self, rng, length):
        self.rng, self.length, self.names = rng, length, 0

    def pick(self, *options):
        found = self.rng.choice(options)
        return found() if callable(found) else found

    def vector(self):
        return self.pick("a", "b", "c", "plain", "a", "b")

    def index(self, indices):
        i = self.rng.choice(indices or ["2"])
        return self.pick(
            i, i, f"{i} - 1", f"-1 - {i}", f"INDICES[{i}]", "n % 6", "0", "-1", f"({i} * 5) % 6"
        )

    def scalar(self, indices, depth=2):
        if not depth:
            return self.pick(
                "s", "t", "u", "0.7", "kept[-1]",
                lambda: f"x[{self.index(indices)}]",
                lambda: f"{self.vector()}[{self.index(indices)}]",
                lambda: f"m[{self.index(indices)}, {self.index(indices)}]",
            )  # fmt: skip
        p, q = (self.scalar(indices, self.rng.randrange(depth)) for _ in range(2))
        i = self.rng.choice(indices or ["2"])
        return self.pick(
            f"({p} + {q})", f"({p} * {q})", f"({p} - {i} * 0.1)", f"({p} / (2 + {q} ** 2))",
            f"math.cos({p})", f"np.exp(-({p}) ** 2)", f"max({p}, {q} + 0.013)", f"abs({p} + 0.013)",
            lambda: f"({p} if {self.condition(indices)} else {q})",
            lambda: f"np.dot({self.vector()}[:{i}], {self.vector()}[1 : {i} + 1])",
            lambda: f"np.mean({self.array(indices, 1)})",
            lambda: f"{self.vector()}[{i} :].sum() / {self.length}",
            lambda: f"damp({self.vector()}, {i})",
        )  # fmt: skip

    def array(self, indices, depth=2):
        if not depth:
            vector = self.vector()
            return self.pick(
                vector, vector, "x", f"{vector}[::-1]", lambda: f"m[{self.index(indices)}]"
            )
        p, q = (self.array(indices, self.rng.randrange(depth)) for _ in range(2))
        return self.pick(
            f"({p} - 0.9 * {q})", f"({p} * {q})", f"np.sin({p})", f"np.roll({p}, 2)", f"{p}.copy()",
            f"np.where({p} > 0.117, {p}, {q})", f"((m @ {p}) @ m / {self.length * 6})",
            lambda: f"({p} * {self.scalar(indices, 0)})",
        )  # fmt: skip

    def condition(self, indices):
        i = self.rng.choice(indices or ["n"])

        def test():
            bound = self.pick(0.0131, 0.4131, -0.3131)
            return f"{self.scalar(indices, 0)} {self.pick('<', '>')} {bound}"

        return self.pick(
            test, test, f"{i} % 2", f"{i} == 3", "n > 4",
            lambda: f"({test()} and {test()})", lambda: f"(not {i} or {test()})",
        )  # fmt: skip

    def simple(self, indices):
        v, w, i = self.vector(), self.vector(), self.rng.choice(indices or ["2"])
        name, value = self.pick("s", "t", "u"), f"np.tanh({self.scalar(indices)})"
        whole = f"np.tanh({self.array(indices)})"
        at = self.index(indices)
        return self.pick(
            f"{name} = {value}", f"{name} += 0.1 * {value}", "s, t = t, s", "n += 1",
            f"{v}[{at}] = {value}", f"{v}[{at}] -= 0.1 * {value}", f"m[{at}, {i}] *= {value}",
            f"{v} = {whole}", f"{v}[:] = {whole}", f"{v} *= {whole}", f"m[{at}] = {whole}",
            f"{v}[1:] = np.sin({w}[:-1] + {v}[1:])", f"{v}[:{i}] = {w}[1 : {i} + 1] * {value}",
            f"{v}[{i} :: 2] *= {value}", f"m[:, {at}] = {w}[:6]", f"{v}[INDICES] = {w}[:6] * 0.9",
            f"{v}[{w} > 0.217] = {value}", f"kept.append({value})", f"{v}, {w} = {w}, {v}",
            self.pick(f"{v} = {w}", f"{v} = m[{at}]", f"{v} = np.zeros({self.length})"),
            self.pick(f"{v} = {w}[::-1]", f"path.append({v})", f"path.append({whole})", "pass"),
        )  # fmt: skip

    def block(self, indices, depth):
        return [
            line for _ in range(self.rng.randint(1, 3)) for line in self.statement(indices, depth)
        ]

    def under(self, head, lines):
        return [head, *["    " + line for line in lines]]

    def statement(self, indices, depth):
        roll = self.rng.random() if depth else 1
        if roll < 0.2:
            return self.loop(indices, depth - 1)
        if roll < 0.45:
            leave = "return result(a, b, c, m, plain, s, t, u, n, kept, path) * 2"
            ending = self.pick([], [], [], [], ["break"], ["continue"], ["continue"], [leave])
            lines = self.under(
                f"if {self.condition(indices)}:", self.block(indices, depth - 1) + ending
            )
            return lines + self.pick(
                [], lambda: self.under("else:", self.block(indices, depth - 1))
            )
        return [self.simple(indices)]

    def loop(self, indices, depth):
        self.names += 1
        i, outer = f"i{self.names}", self.rng.choice(indices or ["5"])
        body = self.block([*indices, i], depth) + self.block([*indices, i], 0)
        if self.rng.random() < 0.2:
            head = f"while {i} < 4 and ({i} < 1 or {self.condition(indices)}):"
            lines = [f"{i} = -1", *self.under(head, [f"{i} += 1", *body])]
        else:
            head = self.pick(
                f"{i} in range(5)", f"{i} in range({outer})", f"{i} in range(4, -1, -1)",
                f"{i} in range({outer} // 2, 5)", f"{i} in range(n % 5)",
                f"{i}, u in enumerate({self.vector()}[:5])",
            )  # fmt: skip
            lines = self.under(f"for {head}:", body)
        return lines + self.pick([], [], [], lambda: self.under("else:", [self.simple(indices)]))

    def program(self):
        lines = [line for _ in range(self.pick(1, 1, 2)) for line in self.loop([], 2)]
        return HEAD + "".join(f"    {line}\n" for line in lines) + TAIL
