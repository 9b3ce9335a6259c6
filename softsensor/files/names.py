"""Finding a name among a file's headings or tags, however the file dresses it up."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

# The usual headings of each column that is not a tag, best first.
_TIME = """time timestamp datetime dateandtime timeutc timestamputc utc localtime eventtime
    ts tstamp date zeitstempel zeitpunkt datumzeit datumuhrzeit datum zeit uhrzeit horodatage
    dateheure heure fechahora fecha hora datahora data tijd"""
_TAG = "tag tagname tagid tagpath name point pointname item variable signal metric varname"
_HEADINGS = {
    "time": _TIME,
    "tag": f"{_TAG} sensor parameter",
    "value": "value result val reading floatvalue resultvalue wert messwert valeur valor "
    "valore waarde wartość hodnota значение istwert prozesswert",
    "quality": "quality opcquality qualitycode status statuscode",
    "sensor": f"sensor property analyte component analysis parameter test {_TAG}",
    "sampled_at": """sampledat sampled sampledatetime sampletimestamp sampletime sampledate
        sampledon sampleddate sampledtime samplingtime samplingdate datesampled timesampled
        collected samplecollected collectedat collectiontime collectiondate """
    + _TIME,
    "reported_at": """reportedat reported reporttime reportdate reportedon reporteddate reportedtime
        datereported timereported resulttime resultdate released releasedat""",
    "sampled_from": "sampledfrom samplestart",
    "id": "id",
    "withdrawn": "withdrawn",
}
ROLES = {role: headings.split() for role, headings in _HEADINGS.items()}

_UNIT = re.compile(r"\s?(\([^()]*\)|\[[^\[\]]*\]|(?<=\S), (\S{1,4}|\S*[^\w\s]\S*))$")
_ATTRIBUTE = re.compile(r"[ ./_](pv|value|valuey)$")
_QUALIFIER = re.compile(r"[./\\:|\]]")


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    return re.sub(r"^'(?=[' ]*[=+\-@\t\r])", "", cell)


def fold(name: str) -> str:
    """The name without differences of letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", unguarded(name)).casefold().split())


def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit in "Sulphur (mg/kg)" or "Sulphur, mg/kg". An array's index is no unit."""
    unit = _UNIT.search(heading)
    if not unit or not unit.start() or (text := unit[2] or unit[1][1:-1]).isdigit():
        return heading, ""
    return heading[: unit.start()].rstrip(), text.strip()


def same_unit(one: str, other: str) -> bool:
    """Whether two units differ only in spelling, as µg/L and ug/l, or wt% and PCT."""
    bases = [
        {b for b in ("v", "mol", "w|mass|m/m") if re.search(b, u.lower())} for u in (one, other)
    ]

    def plain(unit: str) -> str:
        text = fold(unit).replace("μ", "u").replace("deg", "°").replace(" ", "")
        return "%" if re.search("%|pct|percent", text) else text

    other_basis = plain(one) == "%" and all(bases) and bases[0] != bases[1]  # wt% and vol%
    return plain(one) == plain(other) and not other_basis


def word(heading: str) -> str:
    """A heading as ROLES spells it: "Date/Time (UTC)" is "datetime"."""
    return re.sub(r"[\W_]", "", split_unit(fold(heading))[0])


def words(heading: str) -> list[str]:
    """The words of a heading, without its unit: "VarValue" has "var" and "value"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(heading)[0])
    return re.findall(r"[^\W_]+", fold(spaced))


class NameIndex:
    """Names from a file, indexed so that they can be found by what the config calls them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_closeness: list[defaultdict[str, list[str]]] = [
            defaultdict(list) for _ in range(4)
        ]
        exact, folded, plain, bare = self._by_closeness
        for name in names:
            exact[name].append(name)
            folded[fold(name)].append(name)
            unitless = split_unit(fold(name)[:300])[0]
            unitless = split_unit(unitless)[0] if ", " in unitless else unitless  # "T, °F (S/N 7)"
            plain[unitless].append(name)
            for stem in {unitless, _ATTRIBUTE.sub("", unitless)}:
                for start in (0, *(mark.end() for mark in _QUALIFIER.finditer(stem))):
                    bare[stem[start:]].append(name)

    def find(self, wanted: str) -> list[str]:
        """The closest matches. TI101 finds "ti101", "TI101 (°C)" and "Col1.TI101.PV"."""
        exact, *loose = self._by_closeness
        if wanted in exact:
            return exact[wanted]
        key = fold(wanted)
        return next((names[key] for names in loose if key in names), [])
