"""The header names that people give their columns, and how a user's text is quoted in a message."""

import itertools
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping


def _names(words: str, endings: str = "") -> tuple[str, ...]:
    return tuple(word + ending for word in words.split() for ending in ["", *endings.split()])


# Each list is in order of preference, and is spelt as `key` spells.
ITEM = _names(
    "item task example instance sample question unit object document doc image img photo picture file clip video "
    "audio subject patient case record stimulus",
    "id idx index no number name key",
) + _names("id uid uuid guid key hitid qid tweetid textid sentenceid postid commentid reviewid messageid dataid")
CONTENT = _names("name url imageurl path filepath imagepath text sentence tweet content prompt title review message")
ANNOTATOR = _names(
    "annotator worker rater labeler labeller coder judge assessor grader turker contributor performer "
    "moderator evaluator tagger reviewer observer annotatedby labeledby labelledby completedby user participant "
    "respondent reader listener voter expert",
    "id idx name email",
)
LABEL = _names("label answer rating annotation response judgment judgement vote choice class category", "name value")
WEAK_LABEL = _names("labels labelid classid classification decision verdict tag grade value score result output")
GOLD = _names("gold truth groundtruth golden goldstandard gt", "label answer class") + _names(
    "truelabel trueclass trueanswer correctlabel correctanswer correctclass expectedlabel expectedanswer"
)
TOTAL = _names("total sum n count votes nlabels numlabels nvotes numvotes totalvotes nraters nannotators weight")
QUESTION = _names("question aspect criterion criteria dimension facet attribute metric", "id name")
ROUND = _names("round run repeat repetition replicate trial attempt pass session seed sample wave", "id idx no number")
BATCH = _names("batch", "id no number name")
TALLY = _names("n count counts freq frequency")
BACKGROUND = _names("age gender sex consent education nativespeaker")
PROPERTY = _names("difficulty complexity priority importance length level stage phase version", "level rank score")
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "<na>", "null", "none", ".", "-", "?"})
ERRORS = frozenset({"#n/a", "#nv", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!"})  # Of spreadsheets.
NO_GOLD = (MISSING | ERRORS) - {"none"}  # Among gold answers, `none` is one.

_KNOWN = frozenset(ITEM + ANNOTATOR + LABEL + GOLD)
_REMARKS = frozenset(
    _names("comment feedback note remark reason reasoning explanation rationale suggestion justification", "s")
)
_TIMES = frozenset(_names("time timestamp year date datetime created updated started submitted duration seconds"))
_ASIDES = _TIMES | frozenset(
    _names("confidence agreement entropy majority consensus aggregate aggregated adjudicated tied status batch split")
)
_CLASS_WORDS = frozenset(_names("class category count counts votes n num star stars"))
_PEOPLE = frozenset((*ANNOTATOR, *_names("ann annot doctor radiologist pathologist")))
_THINGS = frozenset(
    _names("item img image pic picture photo stimulus stim clip video tweet doc document sentence essay")
)
_FILE_NAME = r"(?i)\.(jpe?g|png|gif|bmp|tiff?|webp|wav|mp[34]|flac|txt|pdf)\b"
_VERDICTS = frozenset(
    _names("final resolved agreed reconciled consensus majority adjudicated mv overall winner expected actual target")
) | {"true", "pred", "prediction"}
_SUMMARIES = frozenset(_names("mode mean average avg median sd std variance sum total match agree conf certainty"))
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"
_OUTCOMES = frozenset(_names("final prediction predicted pred modelprediction fold", "s label class answer"))


def key(name: str) -> str:
    """Returns a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words(name: str) -> list[str]:
    """Returns the words of a name such as `workTime_2`, in lower case and without the numbers."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_known(name: str) -> bool:
    """Returns whether this is a usual name for items, annotators, labels or gold."""
    return key(name) in _KNOWN


def is_id(name: str) -> bool:
    """Returns whether a name such as `task` or `songId` says that its column identifies something."""
    return key(name) in ITEM or words(name)[-1:] == ["id"]


def is_annotator_id(name: str) -> bool:
    """Returns whether a name such as `crowd_worker_id` ends in a usual one for annotators."""
    endings = ["".join(words(name)[-length:]) for length in (1, 2)]
    return any(re.sub("ids$", "id", ending) in ANNOTATOR for ending in endings) and not re.search(r"\d", name)


def names_person(name: str) -> bool:
    """Returns whether a name such as `w1`, `rater_b` or an e-mail address is that of one annotator."""
    if _CLASS_WORDS.intersection(words(name)[:1]) - {"class", "category", "star", "stars"} or "?" in name:
        return False
    if is_sentence(name) and not re.search(r"(?i)\bby\b", name):
        return False
    return "@" in name or not _PEOPLE.isdisjoint(words(name)) or bool(re.fullmatch(r"(?i)[wraju][ _.-]?\d+", name))


def names_file(name: str) -> bool:
    """Returns whether a name such as `fox.png` is that of a file."""
    return bool(re.search(_FILE_NAME, name))


def names_item(name: str) -> bool:
    """Returns whether a name such as `img07` or `fox.png` is that of one item."""
    return names_file(name) or bool(re.search(r"\d", name) and not _THINGS.isdisjoint(words(name)))


def names_class(name: str) -> bool:
    """Returns whether a header such as `n_cat` or `class_2` is that of one class's votes."""
    return not _CLASS_WORDS.isdisjoint(words(name))


def is_sentence(name: str) -> bool:
    """Returns whether a header is a question or a sentence, as in a form."""
    return "?" in name or name.count(" ") > 3


def most(test: Callable[[str], bool], values: Iterable[str]) -> bool:
    """Returns whether a test holds for over half of some names, of which the first thousand are enough."""
    results = [test(value) for value in itertools.islice(values, 1000)]
    return 2 * sum(results) > len(results)


def is_remark(name: str) -> bool:
    """Returns whether a name says that its column holds comments."""
    return not _REMARKS.isdisjoint(words(name))


def is_time(name: str) -> bool:
    """Returns whether a name says that its column holds times or durations."""
    return not _TIMES.isdisjoint(words(name))


def is_aside(name: str) -> bool:
    """Returns whether a name says that its column holds metadata (times, confidence, a consensus) and no labels."""
    return not _ASIDES.isdisjoint(words(name)) or key(name) in _OUTCOMES


def is_verdict(name: str) -> bool:
    """Returns whether a name among annotators' is that of the truth, or of something derived from their labels."""
    own = set(words(name))
    return bool(own & _VERDICTS or (own & _SUMMARIES and not re.search(r"(?i)\b(dr|mr|ms|prof)\b", name)))


def rank(name: str, names: tuple[str, ...]) -> int:
    """Returns a name's place in a list of names, or the list's length."""
    return names.index(key(name)) if key(name) in names else len(names)


def quote(value: object, most: int = 40) -> str:
    """Returns the user's text, shortened, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def listing(values: Collection[object], most: int = 5) -> str:
    """Returns the first few values, quoted, and how many more there are."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(quote(value) for value in itertools.islice(values, most)) + more


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, as in `1 item`, `2 items` or `2 classes`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith(("s", "tch")) else "s")


def option(name: str, value: str = "NAME", group: str = "labels") -> str:
    """Says how to set an option, on the command line and from Python."""
    in_python = f"{name}=" if group in ("labels", "features") else f"call the column {name!r}"
    return f"--config.{group}.{name}={value} (in Python, {in_python})"


def options(values: Mapping[str, object]) -> str:
    """Returns the flags that give some fields of `labels` these values, ready for a shell, and the same in Python."""
    typed = {
        name: ",".join(value) or "()" if isinstance(value, tuple) else str(value) for name, value in values.items()
    }
    flags = [f"--config.labels.{name}={shlex.quote(re.sub(_CONTROL, ' ', text))}" for name, text in typed.items()]
    return f"{' '.join(flags)} (in Python, {', '.join(f'{name}={value!r}' for name, value in values.items())})"
