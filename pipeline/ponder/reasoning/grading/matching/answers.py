"""Decides, with no model and in linear time, whether two answers say the same."""

import re
from fractions import Fraction

from ponder.reasoning.grading.matching import dates, leads, literals
from ponder.reasoning.grading.matching.numerals import NUMBER, agree, in_digits, spelled, value
from ponder.records.text import in_plain_forms

_BOX = re.compile(r"\\(?:boxed|fbox)\s*+\{")
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"[^\S\n]+", " "),
        (r"^ ?```\w*+ ?$|`|\\(?:left|right)\b|\\[()\[\]!,;]|\\?\$|(?<=\w)['’](?=\w)", ""),
        (r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*+)\}", r"\1"),
        (r"\\[dt]?frac\{(-?\w++)\}\{(\w++)\}", r"\1/\2"),
        (r"\\?%| ?\bper ?cent\b", "%"),
        (r"\{,\}", ","),
        (r"(?<![\w*])(\*{1,3}+|_{1,3}+)(?! )([^*_\n]++)\1(?![\w*])", r"\2"),
        (r"^ ?(?:#{1,3} |[>*•] (?=[^\W\d])|- (?=[^\W\d]{2}))", ""),
        (r" +", " "),
    )
]
_SIGNS = str.maketrans({"−": "-", "–": "-", "‐": "-", "⁄": "/", "×": "*"})
_MARKER = re.compile(
    r"(?:^| )#### ?(?=[^\n#]*+\Z)"
    r"|\banswer is\b(?! not\b) ?:?|(?<!the )\banswer ?[:=]|^ ?(?:final )?answer ?$",
    re.IGNORECASE | re.MULTILINE,
)
_STATED_CONFIDENCE = re.compile(
    r"(?<=[\n.(])[ *]{0,4}(?:confidence(?: level| score)?\*{0,2}:[ *]{0,4}([^\n()*]{1,40})"
    r"|I(?: am|['’]m) (?:about )?(\d{1,3}%) (?:sure|confident|certain))[ .)*]{0,4}\Z",
    re.IGNORECASE,
)
_BOLD_NUMBER = re.compile(r"\*\*([-$]{0,2}\d[\d,./]*+%?)(?: [a-z]++)?\*\*")
_REASON = re.compile(r"(?<=\S) (?:because|since)\b")
_SENTENCE_END = re.compile(r"\n|。|(?<!\b[A-Z])(?<!\b[DMSJ][rt])(?<!\bMrs)(?<!\bNo)[.!?] ")
_VERDICTS = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_VERDICT = re.compile(r"(yes|no|true|false)(?:\W*+\Z|(?:[,.!;:\n]| ?[—-] )\s*+(?=[^\W\d]))")
_ANY_VERDICT = re.compile(r"\b(yes|no|true|false)\b(?= ?(?:[^\w ]|\Z|or\b))")
_UNSAID = re.compile(
    r"\Aan? (?=[^\W\d]{2})(?!and\b|or\b)|\bthe (?=\w)|(?<=\d) (?:dollars?|usd)\b"
    r"|(?<=[^\W\d]{2})-(?=\w)|(?<= )-(?= [^\W\d]{2})"
)
_INITIAL = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)")
_OPERATORS = r"\-+*/^=<>%#()\[\]{}"
_PUNCTUATION = r""".,;:!?"'“”‘’«»„¿¡…—、。「」"""
_TOKEN = re.compile(rf"[{_OPERATORS}]|(?:[^\s{_OPERATORS}{_PUNCTUATION}]|(?<=\d)[.:](?=\d))++")
_FORMULA = re.compile(r"[+*/^=<>-]|\d ?,")
_IN_BRACKETS = re.compile(r"\[[^\[\]]*+\]|(?<![\w}^])\{[^{}\"]*+\}")
_HEDGE = re.compile(r"\b(?:or|not|than|maybe|perhaps)[ `*]*+\Z|\A[ ,`*]++\Z")

_ASIDE = re.compile(r"(?<=\S) \([^()]*+\)")
_BETWEEN_OPTIONS = re.compile(r"(?:[\s,;/%.()-]|\b(?:or|and|to|maybe|perhaps)\b)*+")
_OR = re.compile(r"\bor\b(?! (?:so|more|less)\b)")
_DENIAL = re.compile(r"\b(?:not|never|isnt|wasnt|than) (?:be )?\Z")
_DOUBTS = {"not", "never", "isnt", "wasnt", "neither", "nor", "or", "could", "might", "maybe"}
_LINKS = re.compile(
    "is|was|are|were|be|its|an?|by|in|on|at|to|as|for|from|with|called|named|because|since|which"
    "|who|has|had|did|wrote|so|therefore|thus"
)
_LETTER = re.compile(
    r"\(([A-Za-z])\)|(?i:\b(?:option|choice) ([a-z])\b)"
    r"|(?<![\w.°-])(?![AI] (?!is\b|or\b|and\b)[a-z]|I')([A-Z])(?![\w+#-]|\.\w)"
)
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}+[,.]?(?!\S)")
_MOST_WORDS_OF_A_PHRASE = 10
_CHOSEN = re.compile(r"\b([A-Z])\)? is (?:the )?(?:correct|right|best)\b")


def normalise(answer: str) -> str:
    """One form for answers that differ only in how they are written. Code stays as it is."""
    written = _written(answer)
    if (form := literals.form(written)) is not None:
        return form
    held = written if literals.is_name(written) else literals.string(written)
    if held is not None:
        return held if held and _canonical(held) == held else repr(held)
    return _canonical(final_part(answer)[0]) or answer.strip()


def matches(answer: str, expected: str) -> bool:
    """Whether `answer`, which may be prose, commits to `expected` and to no other option."""
    if answer.strip() == expected.strip():
        return bool(expected.strip())
    code = _written(expected)
    if (inner := literals.answer_field(answer)) is not None and literals.answer_field(code) is None:
        answer = inner
    given = _written(answer)
    if (held := literals.string(code)) is not None:
        quoted = filter(None, (given, _last_literal(given)))
        return held in (answer, given, *map(literals.unquoted, quoted)) or given == code[1:-1]
    wanted = normalise(expected)
    if not wanted or normalise(answer) == wanted:
        return bool(wanted)
    if literals.form(code) is not None:
        return literals.form(_last_literal(given)) == wanted
    if literals.collection(given) is not None:
        return False
    if literals.is_name(code) and literals.is_name(literals.unquoted(given)):
        return literals.unquoted(given) == code
    return _says(answer, expected)


def final_number(answer: str) -> tuple[Fraction, bool] | None:
    """The one number that `answer` commits to, and whether that is a percentage."""
    answer = literals.answer_field(answer) or answer
    if literals.collection(_written(answer)) is not None:
        return None
    text, marked = final_part(answer)
    if not marked and (lead := leads.only_figure(answer)):
        text, marked = final_part(lead)[0], True
        if year := dates.year_in(text):
            return Fraction(year), False
    bold = set(_BOLD_NUMBER.findall(answer.strip().rpartition("\n")[2]))
    if len(bold) == 1 and not marked and not _OR.search(text):
        text, marked = final_part(*bold)
    return _number_in(_IN_BRACKETS.sub(" ", text.casefold()), marked)


def is_prose(answer: str) -> bool:
    """Whether it is sentences that mark no part as the answer. `matches` misses many right ones."""
    text, marked = final_part(answer)
    return not marked and len(_WORD.findall(text)) > _MOST_WORDS_OF_A_PHRASE


def split_confidence(answer: str) -> tuple[str, str | None]:
    """The answer without a closing remark such as "Confidence: 0.9", and what that states."""
    text = answer.strip()
    if stated := _STATED_CONFIDENCE.search(text):
        return text[: stated.start()].removesuffix("(").strip() or text, stated[1] or stated[2]
    return answer, None


def _says(answer: str, expected: str) -> bool:
    wanted = _canonical(final_part(expected)[0])
    if number := NUMBER.fullmatch(wanted.removesuffix(" %")):
        if (stated := final_number(answer)) is None:
            return False
        given, percent = stated
        scale = 1 if percent == wanted.endswith("%") else Fraction(1, 100) if percent else 100
        return agree(given, value(number)) or agree(given * scale, value(number))
    text, marked = final_part(answer)
    if wanted in ("yes", "no"):
        return _gives_verdict(text.casefold(), wanted)
    if re.fullmatch("[a-z]", wanted):
        letters = _CHOSEN.findall(text) or ["".join(each) for each in _LETTER.findall(text)]
        return {letter.lower() for letter in letters} == {wanted} and not _denies(text, wanted)
    if not wanted or _gives_phrase(dates.in_order(text), wanted):
        return bool(wanted)
    forms = {wanted, _canonical(_ASIDE.sub("", final_part(expected)[0]))}
    named = [] if marked else leads.named(answer)
    return any(
        leads.is_same(_canonical(final_part(each)[0]), form) for each in named for form in forms
    )


def _written(answer: str) -> str:
    """What it marks as final, or else all of it, with every character that code could need."""
    text = literals.unwrapped(split_confidence(answer)[0])
    if literals.collection(text) is not None or literals.string(text) is not None:
        return text
    *_, marker = None, *_MARKER.finditer(text)
    rest = _boxed(text) or (marker and text[marker.end() :].removeprefix("** ").strip())
    return literals.unwrapped(rest.removesuffix(".")) if rest else text


def _last_literal(text: str) -> str:
    before, literal = literals.last_in(text) or ("", "")
    return "" if _HEDGE.search(before[-30:]) else literal


def final_part(answer: str) -> tuple[str, bool]:
    """The answer without its markup, cut to what it marks as final, and whether it marks any."""
    answer, _ = split_confidence(answer)
    boxed = _boxed(answer)
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^\g<0>", boxed or answer)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = in_plain_forms(text).translate(_SIGNS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = text.strip()
    *_, marker = None, *_MARKER.finditer(text)
    if marker and (rest := text[marker.end() :].strip()):
        return _SENTENCE_END.split(rest, maxsplit=1)[0], True
    return text, bool(boxed)


def _boxed(text: str) -> str:
    """What the last box holds, after any boxes that are listed right before it."""
    contents: list[str] = []
    end = 0
    while box := _BOX.search(text, end):
        if not re.fullmatch(r"(?:[\s,$]|\\[()]|or|and)*+", text[end : box.start()]):
            contents.clear()
        depth, end = 1, box.end()
        while depth and end < len(text):
            depth += {"{": 1, "}": -1}.get(text[end], 0)
            end += 1
        contents.append(text[box.end() : end - (depth == 0)])
    return ", ".join(dict.fromkeys(contents))


def _canonical(text: str) -> str:
    text = text.casefold().strip(" \n\"'“”")
    if (verdict := _VERDICT.match(text)) and _verdicts(text) == {_VERDICTS[verdict[1]]}:
        return _VERDICTS[verdict[1]]
    if choice := re.fullmatch(r"(?:option |choice )?[(\[]?([a-z])[)\]]?\.?", text):
        return choice[1]
    text = dates.in_order(text).replace(" & ", " and ")
    text = _UNSAID.sub(" ", in_digits(_INITIAL.sub("", text)))
    is_call = re.search(r"\w\(|\(\)", text)
    text = NUMBER.sub(lambda n: f" {_plus(n)}{spelled(value(n))} ", text)
    tokens = _TOKEN.findall(text)
    if not (is_call or _FORMULA.search(text)):
        tokens = [token for token in tokens if token not in "()"]
    joined = " ".join(tokens)
    return (
        joined.replace(" ", "") if re.fullmatch(r"(?:- )?[\d.]++(?: / \d++)?", joined) else joined
    )


def _plus(number: re.Match[str]) -> str:
    """A sign that is an operator, which the number's own spelling would lose."""
    return "+" if number["sign"] == "+" and number.start() else ""


def _verdicts(text: str) -> set[str]:
    return {_VERDICTS[word] for word in _ANY_VERDICT.findall(text)}


def _gives_verdict(text: str, wanted: str) -> bool:
    return _verdicts(text) == {wanted} and not _denies(text, "(?:yes|no|true|false)")


def _denies(text: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:not|isnt) \(?{pattern}\b", text, re.IGNORECASE))


def _number_in(text: str, marked: bool) -> tuple[Fraction, bool] | None:
    first, *others = text.split("\n\n", maxsplit=1)
    if others and NUMBER.fullmatch(first.strip(" .")) and not NUMBER.fullmatch(others[0][:1]):
        text = first
    text = _ASIDE.sub("", text) if NUMBER.search(_ASIDE.sub("", text)) else text
    if marked and not _OR.search(text):
        text = _REASON.split(text, maxsplit=1)[0].rpartition("=")[2]
    text = text if re.search(r"\d", text) else in_digits(text)
    numbers = [
        number
        for number in NUMBER.finditer(text)
        if not _DENIAL.search(text[max(0, number.start() - 12) : number.start()])
    ]
    if not numbers:
        return None
    pair = numbers[:2] if marked else numbers[-2:]
    chosen = pair[0] if marked else pair[-1]
    between = text[pair[0].end() : pair[-1].start()]
    if value(pair[0]) != value(pair[-1]) and (
        _BETWEEN_OPTIONS.fullmatch(between)
        or _OR.search(between[-30:])
        or re.fullmatch(r" ?[+*^] ?|[\s,]*+\(?[a-z][).:] ", between)
    ):
        return None
    return value(chosen), text[chosen.end() :].lstrip().startswith("%")


def _gives_phrase(text: str, wanted: str) -> bool:
    """Whether the first or last sentence has the phrase whole, undoubted, and in no list."""
    sentences = [each for each in _SENTENCE_END.split(text) if each.strip()]
    if len(sentences) > 1 and all(len(each.split()) <= 3 for each in sentences[-2:]):
        return False
    return any(_states(sentence, wanted) for sentence in {*sentences[:1], *sentences[-1:]})


def _states(sentence: str, wanted: str) -> bool:
    if _OR.search(sentence.casefold()) and not _OR.search(wanted):
        return False
    sentence = _ASIDE.sub("", sentence).rpartition(": ")[2]
    # A phrase with a comma or an "and" of its own is found only in the undivided sentence.
    clauses = [_canonical(each) for each in re.split(r", |; | and | / ", sentence)]
    if not any(wanted in clause for clause in clauses):
        clauses = [_canonical(sentence)]
    for index, clause in enumerate(clauses):
        left, found, right = f" {clause} ".partition(f" {wanted} ")
        before, after = left.split(), right.split()
        if not found or _DOUBTS.intersection(before + after[:3]):
            continue
        follows = index and not (before or after or _LINKS.fullmatch(clauses[index - 1]))
        leads = not after and any(map(_is_option, clauses[index + 1 : index + 2]))
        if not (follows or leads) and all(map(_LINKS.fullmatch, before[-1:] + after[:1])):
            return True
    return False


def _is_option(clause: str) -> bool:
    return len(clause.split()) <= 3 and not clause.startswith("not ")
