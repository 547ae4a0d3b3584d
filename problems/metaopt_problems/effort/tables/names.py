"""What a column's name says, in any letter case and wording."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from metaopt.core.errors import InputError, unknown


def _any_of(choices: str) -> re.Pattern[str]:
    """Matches any of the space-separated patterns as whole words. In a pattern, `_` is an optional space."""
    return re.compile(r"\b(?:" + "|".join(choices.split()).replace("_", " ?") + r")\b")


_PERSON = "(?:person|man|staff|work|labou?r|fte|dev|developer|engineer|personen|mann)_"
_EFFORT_UNITS = {
    "thousand-hours": _any_of(rf"(?:k|kilo|thousands?(?:_of)?|1_000_s?)_(?:{_PERSON})?(?:hours?|hrs?|h)"),
    "person-months": _any_of(f"(?:{_PERSON})?(?:months?|monate?) mos? mths? pms? mm sm meses mois"),
    "hours": _any_of(f"(?:{_PERSON})?(?:hours?|hrs?|stunden) h ph mh std horas heures"),
    "days": _any_of(f"(?:{_PERSON})?(?:days?|tage?) d pd md pt dias jours"),
    "weeks": _any_of(f"(?:{_PERSON})?(?:weeks?|wks?) pw"),
    "years": _any_of(f"(?:{_PERSON})?(?:years?|yrs?) py"),
}
_LINES = "(?:[es]|es)?_locs? e?dsi (?:source_|code_)?lines(?:_of_(?:source_)?code)? ncss ncloc"
_SIZE_UNITS = {
    "kloc": _any_of(
        r"\w*k_(?:[es]|es)?_locs? k_e?dsi k_lines "
        r"(?:thousands?|1_000_s?)\b.*\b(?:lines|s?loc) (?:lines|s?loc)\b.*\b(?:thousands?|1_000_s?|000_s?|k)"
    ),
    "loc": _any_of(_LINES),
    "fp": _any_of(r"(?:a|u|c|adj|raw)?_fps?(?:_counts?)? function(?:al)?_(?:points?|size) points_(?:non_)?ad?just\w*"),
}
_EFFORT = _any_of(r"\w*efforts?\w* \w*aufwand esfuerzo esforco sforzo")
_LABOUR = _any_of(rf"{_PERSON}(?:months?|hours?|hrs?|days?|weeks?|years?|monate?|tage?|stunden) hours hrs mm pm")
_SIZE = _any_of(r"size grosse groesse umfang taille tamano tamanho (?:story|use_case|object)_points? ucp points")
_NOT_SIZE = _any_of("team staff crew company org organi[sz]ation database db data file sprint per")
_FILLER = _any_of(
    "act actuals? real total summary project development dev software work worked spent logged final delivered "
    "in of the source code equiv equivalent phys physical logical count counts number adj adjusted ist"
)
_RAW = _any_of(r"raw\w* unadj\w* ufp non_ad?just\w*")

ESTIMATE = _any_of(r"est estimat\w* plan planned budget\w* forecast\w* predict\w* expected quoted? baseline bid")
DERIVED = _any_of(
    r"productiv\w* produktiv\w* n?pd[ru] delivery_rate velocity efficiency throughput speed overruns? "
    r"variance deviation errors?_(?:pct|percent) m?mre residual accuracy n_effort norm\w*_(?:work_)?effort"
)
_RATIO = _any_of("per ratio rate log ln sqrt pct percent percentage share")
WHOLE = _any_of("act actuals? total real")
FACTOR = _any_of("multipliers? factors? drivers? eaf")
OUTCOME = _any_of(
    r"\w*duration\w* elapsed length tdev dauer duree duracion calendar (?:lead|cycle|development|dev|delivery)_time "
    r"defects? bugs? faults? failures? errors incidents rework costs? kosten price spend spent invoiced? "
    r"revenue profit margin delay slip\w* late end ended finish\w* complet(?:ed|ion) closed outcome actuals? "
    r"(?:peak|max|maximum|avg|average|mean)_(?:team_size|team|staff\w*|fte|headcount)"
)
_PERIOD = _any_of("time schedule months? mths weeks days sprints")
IDENTIFIER = _any_of(r"id ids uid uuid guid identifier key record(?:_number)? (?:project_)?name title unnamed ticket")
_SERIAL = _any_of(r"project proj projekt projet proyecto no nr num number index idx row ref reference serial case s n")
DATE = _any_of("date datum fecha timestamp created updated")
MOMENT = _any_of("date datum fecha timestamp created updated start(?:ed)? beginn? kick_off delivered_on")
TEXT = _any_of("notes? comments? remarks? description summary url link")
CODE = _any_of(
    "language lang hardware platform type category class kind client customer cent(?:er|re) department dept sector "
    "domain region country method methodology vendor industry organi[sz]ation division unit os"
)
_QUANTITY = _any_of(r"number num count n no exp experience years level score rating size share pct percent tests?")


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`EffortMM`, `effort_mm` and `Effort (MM)` are all `effort mm`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name[:200]) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)", " ", plain)
    return " ".join(re.findall(r"[^\W_]+", spaced.replace("/", " per ").casefold()))


def key(name: str) -> str:
    """What two spellings of one name have in common."""
    return words(name).replace(" ", "") or name


def says(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.search(words(name)))


def _only(name: str, *patterns: re.Pattern[str]) -> bool:
    """Whether a name has no words but these."""
    rest = words(name)
    for pattern in patterns:
        rest = pattern.sub("", rest)
    return not rest.strip()


def match(name: str, columns: Sequence[str]) -> str:
    """The column that a user means."""
    if name in columns:
        return name
    alike = [column for column in columns if key(column) == key(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could be the column {' or '.join(map(repr, alike))}: spell it as the table does")
    if not alike:
        raise unknown("column", name, columns)
    return alike[0]


def effort_unit(text: str) -> str | None:
    return next((unit for unit, pattern in _EFFORT_UNITS.items() if says(pattern, text)), None)


def size_unit(text: str) -> str | None:
    return next((unit for unit, pattern in _SIZE_UNITS.items() if says(pattern, text)), None)


def is_unit(text: str) -> bool:
    return bool(words(text)) and _only(text, *_EFFORT_UNITS.values(), *_SIZE_UNITS.values())


def is_qualifier(name: str) -> bool:
    """A name such as `Actual` or `Planned`, which means little without the group above it."""
    return bool(words(name)) and _only(name, _FILLER, ESTIMATE) and not is_identifier(name)


def mentions_effort(name: str) -> bool:
    if says(FACTOR, name) or (says(_QUANTITY, name) and not says(_EFFORT, name) and not says(_RATIO, name)):
        return False  # an effort multiplier, or the PM's experience
    return says(_EFFORT, name) or says(_LABOUR, name)


def is_derived(name: str) -> bool:
    return says(DERIVED, name) or (mentions_effort(name) and says(_RATIO, name))


def effort_rank(name: str) -> int | None:
    """How well a name suits the actual effort: lower is better, and None is not at all."""
    if is_derived(name) or says(ESTIMATE, name):
        return None
    if not mentions_effort(name):
        return 3 if words(name) in ("actual", "actuals", "act", "work") else None
    plain = _only(name, _EFFORT, *_EFFORT_UNITS.values(), _FILLER)
    if says(_EFFORT, name):
        return 0 if plain else 2
    return 1 if plain else None if says(OUTCOME, name) else 4


def size_rank(name: str) -> int | None:
    """How well a name suits the size: lines, then plain `size`, then adjusted, raw and other points."""
    unit = size_unit(name)
    if not (unit or says(_SIZE, name)) or says(_NOT_SIZE, name) or says(_RATIO, name) or says(FACTOR, name):
        return None
    if is_derived(name) or says(_EFFORT, name) or says(OUTCOME, _FILLER.sub("", words(name))):
        return None
    if words(name) in ("fp adj", "fpadj"):  # the adjustment, not the adjusted count
        return None
    kind = 0 if unit in ("kloc", "loc") else 2 + says(_RAW, name) if unit else 4 if "point" in key(name) else 1
    return kind if _only(name, *_SIZE_UNITS.values(), _SIZE, _FILLER, _RAW, _SCALE) else 5 + kind


_SCALE = _any_of("k thousands?")


def in_thousands(name: str) -> bool:
    return says(_SCALE, name)


def is_outcome(name: str) -> bool:
    if size_rank(name) is not None or says(ESTIMATE, name):
        return False
    period = says(_PERIOD, name) and _only(name, _PERIOD, _FILLER, _EFFORT_UNITS["years"], _TAKEN)
    return period or says(OUTCOME, _NOT_AN_END.sub("", words(name)))


_TAKEN = _any_of("taken to deliver delivery market complete")
_NOT_AN_END = _any_of(r"(?:front|back|high|low)_end end_users?")


def is_estimate(name: str) -> bool:
    """An earlier estimate of effort or cost. A planned size, team or duration is an ordinary input."""
    return says(ESTIMATE, name) and (
        mentions_effort(name) or says(_MONEY, name) or _only(name, ESTIMATE, _FILLER, _WHOSE)
    )


_MONEY = _any_of("costs? kosten price usd eur gbp")
_WHOSE = _any_of("first initial original early expert managers? s cocomo ii method model value")


def is_identifier(name: str) -> bool:
    if says(IDENTIFIER, name) and not says(CODE, name):
        return words(name).split()[-1] != "key" or _only(name, IDENTIFIER, _SERIAL, _any_of("issue jira"))
    return _only(name, _SERIAL) or words(name) in ("project code", "project label", "code", "label")


def is_code(name: str) -> bool:
    """Whether whole numbers under this name stand for categories."""
    return (says(CODE, name) or words(name).endswith(" code")) and not says(_QUANTITY, name) and not size_unit(name)
