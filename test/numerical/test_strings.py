"""Operators on strings, against ONNX Runtime, whose regular expressions are RE2's."""

import random

import numpy as np
import pytest
from onnx import TensorProto

from devtools.project import CorbelError
from graphs import Input, integers, op, to_model
from harness import CONFIGURATIONS, Harness

WORDS = ["", "a", "The", "the", "two words", "Größe", "ΣΟΦΙΑ", "日本", "🙂", "a,b,,c,", "monday"]


def words(*dims, of=WORDS):
    pick = integers(0, len(of))
    return Input(*dims, dtype=object, values=lambda shape: np.array(of, object)[pick(shape)])


def texts(*strings):
    return Input.of(np.array(strings, object), object)


def test_concat_broadcasts_and_gives_strings_that_compare(check):
    a, b = words("n", 1), words(7)
    joined = op.StringConcat(a, b)
    check(
        [joined, op.Equal(joined, b), op.StringConcat(joined, np.array("!", object))],
        lambda a, b: [a + b, a + b == b, a + b + "!"],
        n=[0, 1, 40],
    )


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": "ß,", "maxsplit": 2}]
)
def test_split(check, attributes):
    def split(x):
        delimiter, most = attributes.get("delimiter"), attributes.get("maxsplit", -1)
        rows = [(s if delimiter else s.strip()).split(delimiter, most) for s in x.flat]
        width = max(map(len, rows), default=0)
        padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
        counts = np.array([len(row) for row in rows], np.int64)
        return [padded.reshape(*x.shape, width), counts.reshape(x.shape)]

    x = words("n", 2, of=[*WORDS, " \t", "  a \n b\u3000c  ", "ß,ß,ß,ß,", ","])
    check(op.StringSplit(x, results=2, **attributes), split, n=[0, 1, 50])


@pytest.mark.parametrize(("action", "is_sensitive"), [("NONE", 0), ("LOWER", 1), ("UPPER", 0)])
def test_normalizer(check, action, is_sensitive):
    stop_words = ["the", "σοφια", "monday"]
    change = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}[action]

    def normalize(x, stop_words):
        kept = [s for s in x.flat if (s if is_sensitive else s.lower()) not in stop_words]
        # Case changes one character for one, so ß has no capital.
        changed = ["ß".join(map(change, s.split("ß"))) for s in kept]
        return np.array(changed or [""], object).reshape(*x.shape[:-1], -1)

    x, y, z = words(1, "n"), texts("the", "monday"), words("n")
    attributes = {"case_change_action": action, "is_case_sensitive": is_sensitive}
    check(
        [op.StringNormalizer(v, stopwords=stop_words, **attributes) for v in (x, y)]
        + [op.StringNormalizer(z, **attributes)],
        lambda x, y, z: [normalize(x, stop_words), normalize(y, stop_words), normalize(z, [])],
        n=[1, 60],
    )


def test_turkish_case(check):
    y = op.StringNormalizer(texts("i\u0131"), case_change_action="UPPER", locale="tr_TR.UTF-8")
    check(y, lambda x: np.array(["İI"], object))


def test_numbers_to_strings(check):
    reals = [0, -0.0, 1, 0.1, -314.15926, 1e-30, 123456789, np.inf, -np.inf, np.nan]
    inputs = [Input.of(reals, dtype) for dtype in (np.float32, np.float64)]
    limits = [np.iinfo(dtype) for dtype in (np.int8, np.int64, np.uint64)]
    inputs += [Input.of(np.array([of.min, of.max], of.dtype), of.dtype) for of in limits]
    check([op.Cast(x, to=TensorProto.STRING) for x in [*inputs, Input.of([1, 0], bool)]])


def test_strings_to_numbers(check):
    reals = texts("3.14", "-1e-5", "1E8", " 7", "+INF", "-inf", "NaN", "100.5")
    whole = texts("0", "-9223372036854775808", "9223372036854775807", "+12", "-100.5")
    check(
        [op.Cast(reals, to=to) for to in (TensorProto.FLOAT, TensorProto.DOUBLE)]
        + [
            op.Cast(whole, to=TensorProto.INT64),
            op.Cast(texts("18446744073709551615"), to=TensorProto.UINT64),
        ]
    )


@pytest.mark.parametrize(
    ("text", "cause"), [("", "not a number"), ("1x", "not a number"), ("1e30", "range")]
)
def test_a_string_that_is_no_number_is_an_error(check, text, cause):
    with pytest.raises(CorbelError, match=f'Cast_0.*"{text}".*{cause}'):
        check(op.Cast(texts(text), to=TensorProto.INT32), lambda x: x)


PATTERNS = r"""
    . .* (?s).+ a{2} a{2,} a{0,2}b a{,2} a{02} x{ (a|b|)*? (a*)*b? (?P<name>a)+ (?U)a+ ()
    ^a$ (?m)a$\n^b \Aa\z .*\bb \Ba.*
    []a] [^]a] [a-] [a\-c]+ [\d\s]+ [^\W_]+ [[:alpha:]]+ [[:^digit:]]* [[:a]
    \x61\x{62} \141\0? \t?\n \Qa.\E* \Qa. \.|\_ 🙂+
    \pL+ \p{Lu}\PL? \p{Greek}+ [\p{^Han}]+ [\x{3b1}-ω]+
    (?i)σοφια (?i)k (?i:A)b (?i)[^a] (?i)a(?-i)b a(?i)b|c (?i)\W
"""
MALFORMED = r"( ) [a a** *a a{2,1} a{1001} \1 \e (?=a) (?x) [z-a] \p{Elvish} [[:x:]] \xg"
TEXTS = [
    *WORDS,
    "aa",
    "ab",
    "aB",
    "Ab",
    "C",
    "a\nb",
    "\n",
    "a.",
    "a..",
    "a{,2}",
    "a{02}",
    "x{",
    "]",
]
TEXTS += ["-", "[", "1 2", "\v", "a b", "K", "\u212a", "σοφια", "_", "aab"]


def test_regex_syntax(check):
    x = texts(*TEXTS)
    check([op.RegexFullMatch(x, pattern=pattern) for pattern in PATTERNS.split()])


def test_random_regexes(check):
    choose = random.Random(1).choice

    def pattern(depth):
        if depth == 0:
            return choose(["a", "b", ".", "[ab]", "[^a]", "", r"\b", "^", "$", " "])
        form = choose(["{}{}", "{}{}", "{}|{}", "({})*", "({})+{}", "({})?", "({}){{1,3}}{}"])
        return form.format(pattern(depth - 1), pattern(depth - 1))

    x = texts(*("".join(choose("aab ") for _ in range(n % 7)) for n in range(200)))
    check([op.RegexFullMatch(x, pattern=pattern(3) + "()") for _ in range(60)])


def test_a_regex_neither_backtracks_nor_recurses(check):
    x = texts("a" * 300_000, "a" * 300_000 + "b")
    check(op.RegexFullMatch(x, pattern="(a|aa|a*)*b"), lambda x: np.array([False, True]))


def test_a_bad_regex_is_refused(tmp_path):
    for pattern in [
        *MALFORMED.split(),
        "\\",
        r"\x{110000}",
        "((a{1000}){1000}){1000}",
        "(" * 100_000,
    ]:
        model, _ = to_model([op.RegexFullMatch(texts("a"), pattern=pattern)])
        with pytest.raises(CorbelError, match=r"RegexFullMatch.*pattern") as refusal:
            Harness(CONFIGURATIONS[0], tmp_path).compile(model)
        assert refusal.value.status == 1


@pytest.mark.parametrize(
    ("mode", "shortest", "skips"), [("TF", 1, 0), ("IDF", 2, 1), ("TFIDF", 1, 50)]
)
def test_tfidf(check, mode, shortest, skips):
    pool = [0, 1, 3, 0, 1, 1, 1, 2, 0, 0, 1, 2, 3, 3, 3]
    attributes = {
        "mode": mode,
        "min_gram_length": shortest,
        "max_gram_length": 3,
        "max_skip_count": skips,
        "ngram_counts": [0, 3, 9],
        "ngram_indexes": [7, 0, 1, 2, 4, 3, 5, 6],
        "weights": [0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0],
    }
    numbers = Input("n", "c", dtype=np.int32, values=integers(0, 5))
    check(
        [
            op.TfIdfVectorizer(numbers, pool_int64s=pool, **attributes),
            op.TfIdfVectorizer(
                words("c", of=WORDS[1:6]), pool_strings=[WORDS[1 + i] for i in pool], **attributes
            ),
        ],
        n=[1, 3, 2],
        c=[1, 40, 0],
    )
