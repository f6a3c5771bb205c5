"""Python that runs inside the sandbox before each program, to copy values out within bounds.

Built-ins are bound as defaults because programs often reuse names such as `sum` and `len`.
"""

PRELUDE = """
_ponder_notes = {}
_ponder_last = None


def _ponder_copier(
    isinstance=isinstance, len=len, type=type, str=str, int=int, dict=dict, tuple=tuple,
    sorted=sorted, bytes=bytes, sequences=(list, tuple, range), sets=(set, frozenset),
):
    from collections import deque
    from decimal import Decimal

    views = (deque, type({}.keys()), type({}.values()), type({}.items()))
    harmless = ("complex", "date", "time", "datetime", "timedelta")

    # A final copy may run the program's own code, such as __str__. Any other has no effect.
    def copy(value, room, final, deepest):
        left = [room]

        def text(whole):
            kept = whole[: left[0] if left[0] > 0 else 0]
            left[0] -= len(whole)
            return whole if len(kept) == len(whole) else str(kept) + "..."

        def walk(value, depth):
            left[0] -= 2
            if isinstance(value, (str, bytes)):
                return text(value)
            if isinstance(value, int):
                left[0] -= value.bit_length() // 3 if value.bit_length() < 13000 else 20
                return value if final or left[0] > -100 else "<int>"
            if isinstance(value, Decimal):
                left[0] -= len(str(value))
                return value if final or left[0] > -100 else "<Decimal>"
            if value is None or type(value).__name__ == "float":
                left[0] -= 8
                return value
            if not isinstance(value, (dict, sequences, sets, views)):
                name = type(value).__name__
                return text(str(value) if final or name in harmless else "<" + name + ">")
            if depth == deepest:
                left[0] = -1
                return "..."
            if isinstance(value, dict):
                pairs = {}
                for key in value:
                    if left[0] < 0:
                        pairs["..."] = "..."
                        break
                    pairs[walk(key, depth + 1)] = walk(value[key], depth + 1)
                return pairs
            items = []
            for item in value:
                if left[0] < 0:
                    return tuple(items + ["..."])
                items.append(walk(item, depth + 1))
            if isinstance(value, sets):
                try:
                    items = sorted(items)
                except TypeError:
                    pass
            return tuple(items)

        copied = walk(value, 0)
        return copied, left[0] < 0

    return copy


_ponder_copy = _ponder_copier()


def _ponder_note(index, name, read):
    try:
        value = read()
    except NameError:
        return
    _ponder_notes.setdefault(index, {})[name] = _ponder_copy(value, 100, False, 4)[0]


def _ponder_outcome(room):
    for read, even_none in (
        (lambda: ans, True),
        (lambda: _ponder_last, False),
        (lambda: answer, False),
        (lambda: result, False),
    ):
        try:
            value = read()
        except NameError:
            continue
        if even_none or value is not None:
            value, cut = _ponder_copy(value, room, True, 50)
            return True, None if cut else value, cut
    return False, None, False
"""
