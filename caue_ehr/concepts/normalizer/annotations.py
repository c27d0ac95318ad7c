"""Documents with marked mentions, in PubTator format or as the .norm files of n2c2 2019."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.ingest.text_files import read_lines, read_note

logger = logging.getLogger(__name__)

NO_CONCEPT = ("-1", "-", "cui-less")
MAX_MENTION_CHARACTERS = 1000

_PASSAGE = re.compile(r"([^|\t]++)\|([ta])\|(.*)", re.DOTALL)
_OFFSET = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Annotation:
    spans: tuple[tuple[int, int], ...]
    text: str
    concept_ids: tuple[str, ...] | None
    """Empty for "no concept", and None where the file gives no answer."""
    line: int = 0
    """Which of its document's lines it is."""


@dataclass
class Document:
    document_id: str
    text: str = ""
    annotations: list[Annotation] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """As read, so that they can be written again with other ids."""


def read_documents(path: Path, encoding: str = "utf-8") -> list[Document]:
    """A PubTator file, a .norm file, or a folder of .norm files."""
    if path.is_dir():
        documents = [_read_norm(file, encoding) for file in sorted(path.rglob("[!.]*.norm"))]
    else:
        documents = [_read_norm(path, encoding)] if path.suffix == ".norm" else _read_pubtator(path, encoding)
    if not documents:
        raise CaueError(f"{path}: holds no document. Expected a PubTator file, or .norm files.")
    return documents


def write_documents(
    documents: Sequence[Document], concept_ids: Sequence[Sequence[Sequence[str]]], source: Path, output: Path
) -> None:
    """The documents in the format of their source, with these ids for each one's annotations."""
    is_norm = source.is_dir() or source.suffix == ".norm"
    texts = []
    for document, answers in zip(documents, concept_ids, strict=True):
        lines = list(document.lines)
        for annotation, ids in zip(document.annotations, answers, strict=True):
            if is_norm:
                name, _, *offsets = lines[annotation.line].split("||")
                lines[annotation.line] = "||".join([name, "|".join(ids) or "CUI-less", *offsets])
            else:
                cells = [*lines[annotation.line].split("\t"), ""]
                lines[annotation.line] = "\t".join([*cells[:5], "|".join(ids) or "-1"])
        texts.append("".join(f"{line}\n" for line in lines))
    if not source.is_dir():
        output.write_text("\n".join(texts), encoding="utf-8", newline="")
        return
    for document, text in zip(documents, texts, strict=True):
        (output / f"{document.document_id}.norm").write_text(text, encoding="utf-8", newline="")


def _lines(path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip() and not line.startswith("#"):
            yield f"{path}: line {number}", line.rstrip("\r\n").removeprefix("\ufeff")


def _read_pubtator(path: Path, encoding: str) -> list[Document]:
    documents: list[Document] = []
    misplaced = []
    for place, line in _lines(path, encoding):
        passage, cells = _PASSAGE.fullmatch(line), line.split("\t")
        if passage and passage[2] == "t":
            documents.append(Document(passage[1].strip(), passage[3]))
        elif not passage and len(cells) < 4:
            raise CaueError(f'{place}: not PubTator. Expected "id|t|title", "id|a|abstract" or tab-separated cells.')
        elif not documents or (passage[1] if passage else cells[0]).strip() != documents[-1].document_id:
            raise CaueError(f'{place}: does not follow the "id|t|title" line of its document.')
        elif passage:
            documents[-1].text += f" {passage[3]}"
        elif any(map(str.isdigit, cells[1][:1] + cells[1][-1:])):  # Otherwise a relation, such as BC5CDR's CID.
            document, spans = documents[-1], _spans(cells[1:3], place)
            ids = _concept_ids(cells[5] if len(cells) > 5 else "")
            document.annotations.append(Annotation(spans, _checked(cells[3], place), ids, len(document.lines)))
            if _letters(document.text[slice(*spans[0])]) != _letters(cells[3]):
                misplaced.append(place)
        documents[-1].lines.append(line)
    if misplaced:
        logger.warning(
            "%s: the offsets do not fit the mention (%d in all). Its text is used.", misplaced[0], len(misplaced)
        )
    return documents


def _read_norm(path: Path, encoding: str) -> Document:
    """Read a .norm file and its note.

    The note is ID.txt, beside ID.norm or in the `_note` folder beside its `_norm` folder.
    """
    folder = path.resolve().parent
    notes = [folder / f"{path.stem}.txt", folder.parent / folder.name.replace("norm", "note") / f"{path.stem}.txt"]
    lines = list(_lines(path, encoding))
    if not (note := next(filter(Path.is_file, notes), None)):
        raise CaueError(f"{path}: its note is missing. Expected {notes[1]}.")
    document = Document(path.stem, read_note(note, encoding))
    text, cuts = document.text, 0
    for place, line in lines:
        cells = line.split("||")
        spans = _spans(cells[2:], place)
        if max(end for _, end in spans) > len(text):
            raise CaueError(f"{place}: the offsets lie past the end of {note.name}.")
        mention = _checked(" ".join(text[start:end] for start, end in spans), place)
        cuts += any(at and text[at - 1 : at + 1].isalpha() and at < len(text) for span in spans for at in span)
        document.annotations.append(Annotation(spans, mention, _concept_ids(cells[1]), len(document.lines)))
        document.lines.append(line)
    if cuts > max(1, len(lines) // 4):
        raise CaueError(f"{path}: {cuts} mentions cut through words of {note.name}. Were its line ends changed?")
    return document


def _spans(cells: Sequence[str], place: str) -> tuple[tuple[int, int], ...]:
    if cells and len(cells) % 2 == 0 and all(_OFFSET.fullmatch(cell.strip()) for cell in cells):
        spans = tuple(zip(map(int, cells[::2]), map(int, cells[1::2]), strict=True))
        if all(start < end for start, end in spans):
            return spans
    raise CaueError(f"{place}: expected a start and a greater end, as whole numbers.")


def _checked(mention: str, place: str) -> str:
    if len(mention) > MAX_MENTION_CHARACTERS:
        raise CaueError(f"{place}: a mention is longer than {MAX_MENTION_CHARACTERS:,} characters, the limit.")
    return " ".join(mention.split())


def _concept_ids(cell: str) -> tuple[str, ...] | None:
    ids = [part.strip() for part in re.split(r"[|+]", cell) if part.strip()]
    return tuple(part for part in ids if part.lower() not in NO_CONCEPT) if ids else None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()
