"""What a column's name says, in any letter case and wording.

The vocabulary comes first, as patterns for `says`, and then the questions that are asked of a name.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from metaopt.errors import InputError, unknown


def any_of(choices: str) -> re.Pattern[str]:
    """A pattern for any of some space-separated patterns as whole words. In those, `_` is an optional space."""
    return re.compile(r"\b(?:" + "|".join(choices.split()).replace("_", " ?") + r")\b")


_PERSON = "(?:person|people|man|staff|work|labou?r|fte|dev|developer|engineer(?:ing)?|personen|mann)_"
_PERIODS = "(?:months?|hours?|hrs?|days?|weeks?|years?|monate?|tage?|stunden)"
_THOUSANDS = "(?:thousands?|(?:x_)?1_000_s?|000_s?)"
_LINES = (
    "(?:[dlmnpes]|[em]s)?_locs? [ea]?dsi (?:source_|code_)?lines(?:_of_(?:source_)?code)? ncss ncloc "
    "source_instructions (?:code_)?zeilen (?:lignes|lineas|linhas)(?:_de_cod(?:e|igo))?"
)

EFFORT_UNITS = {
    "thousand-hours": any_of(
        rf"(?:k|kilo|{_THOUSANDS}(?:_of)?)_(?:{_PERSON})?(?:hours?|hrs?|h) (?:hours|hrs)_(?:in_)?{_THOUSANDS}"
    ),
    "person-months": any_of(f"(?:{_PERSON})?(?:months?|monate?) mos? mths? pms? mm sm meses mois effort(?:pm|mm) 人月"),
    "hours": any_of(f"(?:{_PERSON})?(?:hours?|hrs?|stunden) h ph mh std horas heures ore uren effort(?:hours|hrs)"),
    "days": any_of(f"(?:{_PERSON})?(?:days?|tage?) d pd md pt dias jours giorni dagen jh effortdays 人[日天]"),
    "weeks": any_of(f"(?:{_PERSON})?(?:weeks?|wks?) pw"),
    "years": any_of(f"(?:{_PERSON})?(?:years?|yrs?) py"),
    "minutes": any_of(f"(?:{_PERSON})?minutes mins"),
    "seconds": any_of("seconds secs"),
}
CURRENCIES = {"euros": any_of("eur euros?"), "dollars": any_of("usd dollars?"), "pounds": any_of("gbp pounds")}
SIZE_UNITS = {
    "kloc": any_of(
        r"\w*k_(?:[es]|es)?_locs? [at]?k_e?dsi k(?:ilo)?_lines(?:_of_code)? k_ncss "
        rf"{_THOUSANDS}\b.*\b(?:lines|s?loc) (?:lines|s?loc|dsi)\b.*\b(?:{_THOUSANDS}|k)"
    ),
    "loc": any_of(_LINES),
    "fp": any_of(
        r"(?:a|u|c|adj|raw)?_fps?(?:_counts?)? func(?:tion(?:al)?)?_(?:points?|pts|size) points_(?:non_)?ad?just\w* "
        "fs ifpug cosmic nesma funktionspunkte (?:points|puntos|pontos)_de_f[ou]n(?:ction|cion|cao)"
    ),
}
THOUSANDS = any_of(f"k {_THOUSANDS}")
MILLIONS = any_of("millions? mio m_s?locs?")

EFFORT = any_of(r"\w*efforts?\w* \w*aufwand esfuerzo esforco sforzo 工数 工作量 трудозатраты")
LABOUR = any_of(
    rf"{_PERSON}{_PERIODS} hours hrs stunden horas heures uren jh mm pm work_h workload labou?r "
    r"time_(?:spent|logged|booked) (?:spent|logged)_time completed_work "
    rf"{_PERIODS}_(?:worked|logged|booked|billed) (?:jours?|mois)_hommes? (?:ore|giorni)_uomo"
)
_POINTS = "(?:story|use_case|object)_(?:points?|pts) u?ucp sp points"
POINTS = any_of(_POINTS)
TASK_SIZE = any_of("^weight$ ^t_shirt$")  # names that mean a size only in a table of tasks
SIZE = any_of(f"size grosse groesse umfang taille tamano tamanho {_POINTS}")
NOT_SIZE = any_of("team staff crew company org organi[sz]ation database db data file sprint per")
PART = any_of(
    "new add(?:ed)? insert(?:ed)? changed modified updated? deleted? removed reused? adapted verbatim written "
    "extensive slight (?:in|out)puts? (?:[ie]nquir|quer|entr|entit)(?:y|ies) files? interfaces? external internal "
    "ei eo eq ilf eif exits? reads? writes? functional_process(?:es)? transactions screens forms reports pages "
    "tables modules components classes features (?:user_)?stories use_cases actors endpoints uaw uucw"
)
RAW = any_of(r"raw\w* unadj\w* ufp non_ad?just\w*")
FILLER = any_of(
    "act actuals? real total summary project development dev software work worked spent logged final delivered "
    "in of the source code equiv equivalent phys physical logical count counts number num no task adj adjusted ist"
)
SPENT = any_of("spent logged booked worked completed_work to_date so_far")
ACTUAL = any_of("act actuals? real logged spent worked")
SPAN = any_of("time h d days minutes mins seconds")
WHOLE = any_of("act actuals? total real summary s")

ESTIMATE = any_of(
    r"est estim(?!ator)\w* plan planned budget\w* forecast\w* predict\w* expected quoted? baseline bid soll "
    r"\w*schatz\w* prevue?"
)
WHOSE = any_of("first initial original early own our team rough expert managers? s cocomo ii method model value σ")
MONEY = any_of(
    r"costs? kosten couts? cost[eo]s? custos? price spend invoiced? billing billed fees? revenue profit margin "
    r"k?(?:usd|eur|gbp) euros? dollars? pounds chf jpy yen cny inr aud cad sek nok dkk pln brl"
)
DERIVED = any_of(
    r"produ[ckt]?tiv\w* n?pd[ru] delivery_rate velocity efficiency throughput speed overruns? remaining "
    r"progress log_work work_(?:log|ratio) "
    r"variance deviation errors?_(?:pct|percent) m?mre residual accuracy n_effort norm\w*_(?:work_)?effort "
    r"(?:k?s?loc|lines|fps?|points)_per_(?:month|week|day|sprint|person|developer)"
)
NORMALISED = any_of(r"n norm\w*")
RATIO = any_of("per ratio rate log ln sqrt pct percent percentage share")
OUTCOME = any_of(
    r"\w*duration\w* elapsed length tdev \w*dauer laufzeit duree duracion calendar timeline "
    r"duracao durata doorlooptijd \w*(?:工期|期間|缺陷|不具合)\w* длительность дефект\w* "
    r"defauts anomalies defectos errores defeitos difetti fouten escaped reopened (?:days|time)_open "
    r"(?:lead|cycle|development|dev|delivery)_time defects? bugs? faults? failures? errors fehler\w* incidents crashes "
    r"issues_(?:found|reported) post_release after_(?:release|launch|delivery|go_live) "
    r"rework overtime satisfaction spent delay slip\w* late "
    r"end ended finish\w* complet(?:ed|ion) closed outcome actuals? status ^state$ resolution resolved reason done "
    r"(?:peak|max|maximum|avg|average|mean)_(?:team_size|team|staff\w*|fte|headcount)"
)
PERIOD = any_of("time schedule sched months? mths mo weeks wks days sprints monate wochen mois meses")
TAKEN = any_of("taken to deliver delivery market complete")
# What is known at the start, although its other words suggest an effort or an outcome.
FACTOR = any_of(
    "multipliers? factors? drivers? eaf exp experience skills? capability "
    "(?:hours|hrs|days)_per_(?:day|week|month|pm|person_month)"
)
GIVEN = any_of(
    "requirements?$ constraints? tolerance handling pressure deadline (?:front|back|high|low)_end$ end_users? "
    "(?:sprint|iteration|program|code)_length"
)

RATING = any_of("rating level score grade priority severity complexity difficulty risk maturity")
MULTIPLIER = any_of(r"factors? multipliers? adjustment eaf vaf tcf ecf (?:em|sf)_\d+")
EXPERIENCE = any_of("exp experience skills? capability familiarity")
COUNT = any_of(r"number num count n no size$ staff people headcount fte \w+[^sui]s$")  # the last is any plural

IDENTIFIER = any_of(r"id ids iid uid uuid guid pid identifier record(?:_number)? (?:project_)?name title unnamed")
SERIAL = any_of(
    r"project proj projekt projet proyecto no nr num number index idx row ref reference serial case s sr sl n "
    r"issue ticket task item jira key code label job contract order po"
)
START = any_of("created opened start(?:ed)? beginn? began begun kick_off")
DATE = any_of("date datum fecha timestamp created updated")
NOT_WHEN_DONE = any_of("due deadline updated viewed changed")
TEXT = any_of("notes? comments? remarks? description summary url link attachments?")
CODE = any_of(
    "language lang hardware platform type category class kind client customer cent(?:er|re) department dept sector "
    "domain region country method methodology vendor industry organi[sz]ation division unit os version release "
    "code$"
)

TIMEBOX = any_of("(?:fix|affects|target)_versions?(?:_per_s)? sprints?_name sprint iteration(?:_path)? milestone")

TASK = any_of("issue task ticket story work_item")
TRACKED = any_of("tracker ^key$ assignee resolved closed time_spent spent_time completed_work")
LISTS = any_of("labels? tags? components?")  # a cell may hold several, as it may several timeboxes

PERSON = any_of(
    "assignees? assigned(?:_to)? reporter creator author owner updater resolver requester reviewers? approvers? "
    "testers? developers? engineer programmer analyst manager lead watchers? participants person employee member "
    r"responsible who user(?:_name)? e_?mail \w+(?:ed|ne)_by"
)
OF_PERSON = any_of("id name full display login last project product tech team task issue code qa system")

# The three points of a size.
LEAST = any_of("min(?:imum)? least low(?:est)? optimistic best_case")
LIKELIEST = any_of("(?:most_)?likely likeliest expected realistic nominal")
MOST = any_of("max(?:imum)? most(?!_likely) high(?:est)? pessimistic worst(?:_case)?")


# In `Effort / h` and `Size / KLOC`, the stroke leads to the unit.
_NO_RATIO = re.compile(
    r"(?<=effort) per(?= (?:h|hrs|hours|days|pm|person|man)\b)|(?<=size) per(?= k?s?loc)| per project"
)
_JOINT = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=ID)|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)")
_SIGNS = str.maketrans({"€": " eur ", "$": " usd ", "£": " gbp ", "¥": " yen "})
_WITH_MANAGEMENT = re.compile(r"\b(?:inc|incl\w*|ex|excl\w*|with|without|plus|no) pm\b")
_DEFINITION = re.compile(r"\b\d+ (?:h|hrs?|hours?|d|days?)\b")
_EFFORT_UNITS = tuple(EFFORT_UNITS.values())
_SIZE_UNITS = tuple(SIZE_UNITS.values())
_OF_ESTIMATE = ESTIMATE, WHOSE, EFFORT, LABOUR, *_EFFORT_UNITS, MONEY, SPAN, FILLER
_OF_SIZE = *_SIZE_UNITS, SIZE, FILLER, RAW, THOUSANDS


class Rank(IntEnum):
    """How well a name suits the actual effort. The lowest is best."""

    EFFORT = 0  # `Actual effort (h)`
    LABOUR = 1  # `Hours`, `Time spent`
    ACTUAL = 2  # `Actual` or `Work` alone
    QUALIFIED_EFFORT = 3  # `Test effort`
    QUALIFIED_LABOUR = 4  # `Developer hours`
    NORMALISED = 5  # `Normalised effort`
    SPAN = 6  # `Actual days`, which may be a duration


# How well a name suits the size. The lowest is best. A part of the size, or a name with other words, ranks lower.
LINES, PLAIN_SIZE, ADJUSTED_POINTS, RAW_POINTS, OTHER_POINTS = range(5)
PART_OF_SIZE = 5
_OTHER_WORDS = 10


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as plain words in lower case: `EffortMM`, `effort_mm` and `Effort (MM)` are all `effort mm`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name[:200]) if not unicodedata.combining(c))
    spaced = _JOINT.sub(" ", plain.removeprefix("Custom field")).translate(_SIGNS)
    spaced = re.sub(r"\bj[/.-]h\b", "jh", spaced.casefold())  # jours-homme are days, not hours
    spaced = re.sub(r"\bw/o\b", "without", spaced)
    spaced = re.sub(r"\bw/", "with ", spaced)
    return _NO_RATIO.sub("", " ".join(re.findall(r"[^\W_]+", spaced.replace("/", " per "))))


def key(name: str) -> str:
    """A name's `words` without spaces, by which two spellings of it compare equal."""
    return words(name).replace(" ", "") or name


def says(pattern: re.Pattern[str], name: str) -> bool:
    """Whether a name has one of a pattern's words."""
    return bool(pattern.search(words(name)))


def only(name: str, *patterns: re.Pattern[str]) -> bool:
    """Whether a name has no words but these."""
    rest = words(name)
    for pattern in patterns:
        rest = pattern.sub("", rest)
    return not rest.strip()


def match(name: str, columns: Sequence[str]) -> str:
    """The column with this name, whatever the letter case and punctuation. An unknown name is refused."""
    if name in columns:
        return name
    alike = [column for column in columns if key(column) == key(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could be the column {' or '.join(map(repr, alike))}: spell it as the table does")
    if not alike:
        raise unknown("column", name, columns)
    return alike[0]


def several(text: str | None, columns: Sequence[str]) -> list[str]:
    """The columns in a list of names: one to a line, or joined with `+`."""
    known = set(map(key, columns))
    found = []
    for line in (text or "").splitlines():
        listed = [line] if key(line) in known else re.split("[+,]", line)
        found += [match(name.strip(), columns) for name in listed]
    return found


def effort_unit(text: str) -> str | None:
    """The unit of effort that a text names, if any.

    Of two units, one may define the other, as in `days of 8 h`, or be project management, as in `PM hours`.
    """
    for currency, pattern in CURRENCIES.items():
        if says(pattern, text):
            is_scaled = says(THOUSANDS, text) or says(MILLIONS, text)
            return None if is_scaled else currency
    whole = _WITH_MANAGEMENT.sub("", words(text))
    undefined = _DEFINITION.sub("", whole)
    for reading in re.sub(r"\bpm\b", "", undefined), undefined, whole:
        for unit, pattern in EFFORT_UNITS.items():
            if pattern.search(reading):
                return unit
    return None


def size_unit(text: str) -> str | None:
    """The unit of size that a text names, if any."""
    return next((unit for unit, pattern in SIZE_UNITS.items() if says(pattern, text)), None)


def is_unit(text: str) -> bool:
    return bool(words(text)) and only(text, *_EFFORT_UNITS, *_SIZE_UNITS)


def has_own_unit(name: str) -> bool:
    """Whether a name that gives no known unit ends in another, as `Effort (EUR)` and `Size (KB)` do."""
    bracket = re.search(r"[(\[](\D+)[)\]]$", name)
    if bracket is None:
        return False
    says_no_unit = words(bracket[1]) and only(bracket[1], FILLER, ESTIMATE, THOUSANDS)
    return not says_no_unit


def is_qualifier(name: str) -> bool:
    """Whether a name, such as `Actual` or `Planned`, means little without the group above it."""
    return bool(words(name)) and only(name, FILLER, ESTIMATE) and not is_identifier(name)


def mentions_effort(name: str) -> bool:
    """Whether a name speaks of effort. An effort multiplier, the PM's experience and the hours in a week do not."""
    return (says(EFFORT, name) or says(LABOUR, name)) and not says(FACTOR, name)


def _is_given(name: str) -> bool:
    """Whether a name is of something that is known at the start, whatever its other words suggest."""
    return says(EXPERIENCE, name) or says(GIVEN, name)


def is_derived(name: str) -> bool:
    """Whether a name is of something that is computed from the effort, such as productivity."""
    return (says(DERIVED, name) and not _is_given(name)) or (mentions_effort(name) and says(RATIO, name))


def is_estimate(name: str) -> bool:
    """Whether a name is of an earlier estimate of effort or cost, and not of a planned size, team or duration."""
    plain = only(name, ESTIMATE, WHOSE, FILLER, SPAN)
    return says(ESTIMATE, name) and (plain or mentions_effort(name) or says(MONEY, name))


def is_own_estimate(name: str) -> bool:
    """Whether a name is of an estimate of the whole effort or cost, and not of a phase or of what remains."""
    return is_estimate(name) and only(name, *_OF_ESTIMATE)


def effort_rank(name: str) -> Rank | None:
    """How well a name suits the actual effort, or None if it does not at all."""
    if is_derived(name) or says(ESTIMATE, name):
        is_normalised = says(EFFORT, name) and only(name, NORMALISED, EFFORT, FILLER, *_EFFORT_UNITS)
        return Rank.NORMALISED if is_normalised else None
    if not mentions_effort(name):
        if words(name) in ("actual", "actuals", "act", "work"):
            return Rank.ACTUAL
        is_span = says(ACTUAL, name) and only(name, FILLER, SPAN) and says(SPAN, name)
        return Rank.SPAN if is_span else None
    plain = only(name, EFFORT, LABOUR, *_EFFORT_UNITS, FILLER)
    if says(EFFORT, name):
        return Rank.EFFORT if plain else Rank.QUALIFIED_EFFORT
    if plain:
        return Rank.LABOUR
    is_outcome = says(OUTCOME, FILLER.sub("", words(name)))
    return None if is_outcome else Rank.QUALIFIED_LABOUR


def size_rank(name: str) -> int | None:
    """How well a name suits the size, where the lowest is best, or None if it does not at all."""
    unit = size_unit(name)
    if not (unit or says(SIZE, name)) or says(NOT_SIZE, name) or says(RATIO, name) or is_derived(name):
        return None
    rest = GIVEN.sub("", FILLER.sub("", words(name)))
    if says(EFFORT, name) or says(OUTCOME, rest) or says(MONEY, name) or says(FACTOR, name):
        return None
    if key(name) == "fpadj":  # the adjustment, not the adjusted count
        return None
    if unit in ("kloc", "loc"):
        kind = LINES
    elif unit == "fp":
        kind = RAW_POINTS if says(RAW, name) else ADJUSTED_POINTS
    else:
        kind = OTHER_POINTS if says(POINTS, name) else PLAIN_SIZE
    if only(name, *_OF_SIZE):
        return kind
    if is_size_or_part(name):
        return PART_OF_SIZE + kind
    return _OTHER_WORDS + kind


def is_size_or_part(name: str) -> bool:
    """Whether a name is of a size or a part of one: `SLOC` and `Reused code` are, and `Defective lines` is not."""
    counts = size_unit(name) or says(SIZE, name) or says(PART, name)
    return bool(counts) and only(name, *_OF_SIZE, PART, ESTIMATE)


def is_target(name: str) -> bool:
    """Whether a name could be that of the effort or the size."""
    return effort_rank(name) is not None or size_rank(name) is not None


def is_outcome(name: str) -> bool:
    """Whether a name is of something that is not known until the work ends, such as its duration or its defects."""
    if size_rank(name) is not None or says(ESTIMATE, name) or _is_given(name):
        return False
    period = says(PERIOD, name) and only(name, PERIOD, FILLER, EFFORT_UNITS["years"], TAKEN)
    return period or says(OUTCOME, name) or (says(MONEY, name) and not says(RATIO, name))


def is_identifier(name: str) -> bool:
    return only(name, SERIAL) or (says(IDENTIFIER, name) and not says(CODE, name))


def is_person(name: str) -> bool:
    """Whether a name is of people: `Assignee` and `Last updated by` are, and `Manager experience` is not."""
    return says(PERSON, name) and only(name, PERSON, OF_PERSON)


def is_code(name: str) -> bool:
    """Whether whole numbers under this name stand for categories."""
    is_coded = says(CODE, name) or is_identifier(name) or is_person(name)
    return is_coded and not says(EXPERIENCE, name) and not says(RATING, name)
