"""An audit under review: its decisions on disk, and the ranking that they lead to."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anne.auditing.analysis import Analysis
from anne.auditing.review import listing
from anne.auditing.review.changes import PARTS, Change
from anne.auditing.review.decision_file import Decided, DecisionFile
from anne.auditing.summary import summarise
from anne.data.labels.answers import read_answers
from anne.data.labels.classes import key_of
from anne.data.labels.columns import id_key
from anne.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Learnt:
    """The audit in the light of one revision of the decisions."""

    decided: Decided
    analysis: Analysis
    summary: dict[str, Any]


class Session:
    def __init__(self, folder: Path, analysis: Analysis, summary: dict[str, Any]) -> None:
        self.folder, self.analysis, self.summary = folder, analysis, summary
        self.file = DecisionFile(folder, listing.audit_key(analysis.samples))
        self._row_of = {id_key(id_): at for at, id_ in enumerate(analysis.samples.data.dataset.ids)}
        self._learnt: Learnt | None = None
        self._learning = threading.Lock()
        self._start_file()

    def for_page(self, decided: Decided) -> dict[str, list[list[Any]]]:
        """Each part as a list of [id, decision], with the ids spelt as the page has them."""

        def id_text(key: str | None) -> str:
            row = self._row_of.get(key)
            return str(decided.rows[key]["id"] if row is None else self.analysis.samples.id(row))

        return {name: [[id_text(key), each] for key, each in decided.part(name)] for name in PARTS}

    def learn(self) -> Learnt:
        """From the decisions that are on disk now, read as --verified reads them."""
        with self._learning:
            decided = self.file.read()
            if self._learnt is None or self._learnt.decided.revision != decided.revision:
                own = {key: cells for key, cells in decided.rows.items() if key in self._row_of}
                table = Decided("", own).frame(self.file.audit) if own else None
                answers = read_answers(table, self.analysis.samples.data.dataset)
                analysis = self.analysis.with_answers(answers.labels, answers.dropped)
                self._learnt = Learnt(decided, analysis, self.summary | summarise(analysis))
            return self._learnt

    def _start_file(self) -> None:
        """Takes over a file that is there, and adds the answers that the audit was given."""
        decided = self.file.read()
        self._refuse_other_data(decided)
        changes = [
            Change(part, str(cells["id"]), decision | self._as_audited(row))
            for part in PARTS
            for key, decision in decided.part(part)
            if "given_label" not in (cells := decided.rows[key])
            and (row := self._row_of.get(key)) is not None
        ]
        for id_, decision in listing.earlier_answers(self.analysis):
            if id_key(id_) not in decided.rows:
                changes.append(Change("labels", id_, decision))
        if changes or not self.file.path.exists():
            self.file.update(changes)

    def _as_audited(self, row: int) -> dict[str, Any]:
        ((_, decision),) = listing.as_decisions(self.analysis, {row: None}, "drop")
        return {"given": decision["given"], "row": decision["row"]}

    def _refuse_other_data(self, decided: Decided) -> None:
        """A later audit may have replaced the one that the decisions were made on."""
        others = {k: row for k, row in decided.rows.items() if row.get("audit") != self.file.audit}
        misfits = []
        for key, cells in others.items():
            if (row := self._row_of.get(key)) is not None and "given_label" in cells:
                fitting = {key_of(cells["given_label"]), key_of(cells.get("new_label"))}
                if key_of(self.analysis.samples.label(row)) not in (None, *fitting):
                    misfits.append(cells["id"])
        if others and self._row_of.keys().isdisjoint(decided.rows):
            misfits = [cells["id"] for cells in others.values()]
        if misfits:
            raise InputError(
                f"{self.file.path} was made for other data: the audit lacks these ids, or has "
                f"other labels for them: {some(misfits, most=3)}. Move the file out of the "
                "folder. You can still import it on the page."
            )
