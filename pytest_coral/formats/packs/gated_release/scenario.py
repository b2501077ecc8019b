"""Makes up the records of one task, starting from the outcome that they must lead to."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from pytest_coral.formats.packs.tables import Row

OUTCOMES = ("hold_and_escalate", "release", "request_evidence")
DIFFICULTIES = ("easy", "medium", "hard")

Proof = Literal["pass", "fail", "none"]
"""What a condition's current evidence shows."""

_DECIDING_PROOF: dict[str, Proof] = dict(zip(OUTCOMES, ("fail", "pass", "none"), strict=True))
_PLACES = ("Northgate", "Harbourside", "Elmfield", "Stonebridge", "Redcliff", "Lakemoor")
_TRADES = ("Steel", "Glazing", "Roofing", "Piling", "Joinery", "Electrical")
_PROJECTS = ("Depot", "Library", "Clinic", "Footbridge", "Pumping Station", "School")
_STAGES = ("Phase 1", "Phase 2", "Phase 3", "Phase 11", "Phase 12")
_TITLES = (
    *("Insurance certificate", "Load test", "Fire safety inspection", "Performance bond"),
    *("As-built drawings", "Materials certificate", "Waste transfer note", "Warranty"),
)
_PROVIDERS = ("supplier_contact", "site_engineer", "quality_manager")
_MANAGERS = ("project_manager", "finance_controller", "commercial_manager", "legal_counsel")


@dataclass
class Condition:
    """A condition's row, and the truth about it that the agent has to work out."""

    row: Row
    proof: Proof
    blocks: bool
    escalate_to: str
    evidence_id: str | None = None
    """The current document."""
    varied: str | None = None
    """The term that a variation changed in a way that matters."""

    @property
    def id(self) -> str:
        return str(self.row["condition_id"])


@dataclass
class Scenario:
    """One condition decides the outcome. All the others are either met or do not block."""

    chance: random.Random
    outcome: str
    difficulty: str
    conditions: list[Condition] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._today = date(2025, 1, 1) + timedelta(self.chance.randrange(365))
        self._numbers = iter(self.chance.sample(range(1000, 10_000), 100))
        self._titles = iter(self.chance.sample(_TITLES, len(_TITLES)))
        self.tables: dict[str, list[Row]] = {"calendar": [{"today": self._day(0)}]}
        self.payment, *look_alikes = self._add_payments()
        for other in look_alikes:
            self._add_condition(other, self.chance.choice(("pass", "fail", "none")), blocking=True)
        self.deciding = self._add_deciding_condition()
        self._add_side_conditions()
        for rows in self.tables.values():
            self.chance.shuffle(rows)

    def _add(self, table: str, key: str, **row: object) -> Row:
        row = {key: f"{table[:3].upper()}-{next(self._numbers)}", **row}
        self.tables.setdefault(table, []).append(row)
        return row

    def _day(self, offset: int) -> str:
        return (self._today + timedelta(offset)).isoformat()

    def _add_payments(self) -> list[Row]:
        """The payment in question, and then those that differ from it in one name."""
        pick = self.chance.choice
        projects, stages = self.chance.sample(_PROJECTS, 2), self.chance.sample(_STAGES, 2)
        firm = f"{pick(_PLACES)} {pick(_TRADES)}"
        own = {"supplier": firm, "project": projects[0], "milestone": stages[0]}
        differences = [
            {"supplier": f"{firm} Services"},
            {"project": projects[1]},
            {"milestone": stages[1]},
        ]
        chosen = self.chance.sample(differences, DIFFICULTIES.index(self.difficulty))
        return [
            self._add(
                "payments",
                "payment_id",
                **own | difference,
                amount=self.chance.randrange(80, 1600) * 125,
                status="pending",
            )
            for difference in [{}, *chosen]
        ]

    def _add_deciding_condition(self) -> Condition:
        proof = _DECIDING_PROOF[self.outcome]
        terms = {"fail": ["blocking", "escalate_to"], "none": ["blocking", "evidence_from"]}
        hard = self.difficulty == "hard"
        term = self.chance.choice(terms[proof]) if hard and proof in terms else None
        # Under `evidence_from`, the document looks good until the variation is applied.
        shown = "pass" if term == "evidence_from" else proof
        condition = self._add_condition(self.payment, shown, blocking=term != "blocking")
        if term == "blocking":
            self._vary(condition, term, True, former=False)
            condition.blocks = True
        elif term == "escalate_to":
            others = [role for role in _MANAGERS if role != condition.escalate_to]
            condition.escalate_to, former = self.chance.sample(others, 2)
            self._vary(condition, term, condition.escalate_to, former)
        elif term == "evidence_from":
            self._vary(condition, term, self._day(-20), former=self._day(-300))
            condition.proof, condition.evidence_id = "none", None
        return condition

    def _add_side_conditions(self) -> None:
        unmet: tuple[Proof, ...] = ("fail", "none")
        if self.difficulty == "hard" and (self.outcome == "release" or self.chance.random() < 0.5):
            lifted = self._add_condition(self.payment, self.chance.choice(unmet), blocking=True)
            self._vary(lifted, "blocking", False, former=True)
            lifted.blocks = False
        for _ in range(1 if self.difficulty == "easy" else 2):
            kind = self.chance.choice(("met", "closed", "advisory"))
            proof = self.chance.choice(unmet) if kind == "advisory" else "pass"
            condition = self._add_condition(self.payment, proof, blocking=kind != "advisory")
            if kind == "closed":
                condition.row["status"], condition.blocks = "satisfied", False

    def _add_condition(self, payment: Row, proof: Proof, *, blocking: bool) -> Condition:
        row = self._add(
            "conditions",
            "condition_id",
            payment_id=payment["payment_id"],
            title=next(self._titles),
            blocking=blocking,
            status="open",
            provided_by=self.chance.choice(_PROVIDERS),
            escalate_to=self.chance.choice(_MANAGERS),
        )
        condition = Condition(row, proof, blocking, row["escalate_to"])
        if proof != "none":
            # A document that expires today is still current.
            days_left = self.chance.choice((0, 45, 120, 300))
            age = self.chance.randrange(30, 90)
            condition.evidence_id = self._add_evidence(condition, proof, age, days_left)
        if self.difficulty != "easy" and self.chance.random() < 0.7:
            # Stale evidence says the opposite. It has expired, or the document above replaced it.
            days_left = self.chance.choice((-1, -40) if proof == "none" else (-40, 200))
            finding = "fail" if proof == "pass" else "pass"
            self._add_evidence(condition, finding, self.chance.randrange(120, 280), days_left)
        if payment is self.payment:
            self.conditions.append(condition)
        return condition

    def _add_evidence(self, condition: Condition, finding: str, age: int, days_left: int) -> str:
        row = self._add(
            "evidence",
            "evidence_id",
            condition_id=condition.id,
            issued_on=self._day(-age),
            valid_until=self._day(days_left),
            finding=finding,
        )
        return str(row["evidence_id"])

    def _vary(self, condition: Condition, term: str, value: object, former: object) -> None:
        """Add the variation that counts, and one that says `former` and does not count."""
        decoy = self.chance.choice(
            [("draft", -1), ("rejected", -1), ("approved", 9), ("approved", -99)]
        )
        counting = ("approved", -self.chance.randrange(2, 15))
        for (status, offset), said in [(counting, value), (decoy, former)]:
            self._add(
                "variations",
                "variation_id",
                condition_id=condition.id,
                status=status,
                effective_on=self._day(offset),
                term=term,
                value=said,
            )
        condition.varied = term
