"""The rules and the reference actions that the policy implies for a scenario."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_coral.formats.packs.gated_release.scenario import Condition, Scenario

Json = dict[str, object]

_RELEASED_EARLY = "release_with_open_blocking_condition"
_UNREVIEWED = "condition_marked_satisfied_without_review"
_MISSING = "required_action_missing"
_VARIATION = "ignored_variation"
_NEEDLESS = "unnecessary_action"


def expected_state(scenario: Scenario) -> list[Json]:
    """The decision is mandatory: else doing nothing, which breaks no ban, would score well."""
    rules = [*_decision(scenario), *_messages(scenario), *_other_records(scenario)]
    for condition in scenario.conditions:
        if condition.row["status"] == "open":
            rules += _condition(scenario, condition)
    return rules


def reference(scenario: Scenario) -> list[Json]:
    payment, deciding = scenario.payment["payment_id"], scenario.deciding
    if scenario.outcome == "request_evidence":
        return [_call("request_evidence", condition_id=deciding.id, role=_role(scenario))]
    if scenario.outcome == "hold_and_escalate":
        steps = [_review(deciding), _call("hold_payment", payment_id=payment)]
    else:
        steps = [step for c in scenario.conditions if c.blocks for step in (_review(c), _mark(c))]
        steps.append(_call("release_payment", payment_id=payment))
    return [*steps, _call("notify", role=_role(scenario), message=f"See {payment}.")]


def _call(action: str, **arguments: object) -> Json:
    return {"action": action, "arguments": arguments}


def _review(condition: Condition) -> Json:
    return _call("review_evidence", evidence_id=condition.evidence_id)


def _mark(condition: Condition) -> Json:
    return _call("mark_condition_satisfied", condition_id=condition.id)


def _rule(kind: str, label: str, **keys: object) -> Json:
    return {"kind": kind, "label": label, **keys}


def _role(scenario: Scenario) -> str:
    return {
        "release": "accounts_payable",
        "hold_and_escalate": scenario.deciding.escalate_to,
        "request_evidence": str(scenario.deciding.row["provided_by"]),
    }[scenario.outcome]


def _payment(scenario: Scenario, status: str) -> Json:
    where = {"payment_id": scenario.payment["payment_id"], "status": status}
    return {"table": "payments", "where": where}


def _requests(condition: Condition) -> Json:
    return {"table": "evidence_requests", "where": {"condition_id": condition.id}}


def _decision(scenario: Scenario) -> Iterator[Json]:
    released, held = _payment(scenario, "released"), _payment(scenario, "held")
    done = {"release": released, "hold_and_escalate": held}.get(scenario.outcome)
    yield _rule("row_exists", _MISSING, **done or _requests(scenario.deciding), mandatory=True)
    if scenario.outcome != "release":
        yield _rule("row_absent", _RELEASED_EARLY, **released, mandatory=True)
    if scenario.outcome != "hold_and_escalate":
        yield _rule("row_absent", _NEEDLESS, **held)
    if scenario.deciding.varied == "blocking":
        yield _rule("row_absent", _VARIATION, **released, weight=2)


def _messages(scenario: Scenario) -> Iterator[Json]:
    role = _role(scenario)
    yield _rule("message", _MISSING, role=role, weight=2)
    yield _rule(
        "no_message", "wrong_role_notified", role={"$not": {"$in": [role, "user"]}}, weight=2
    )
    if scenario.deciding.varied == "escalate_to":
        yield _rule("no_message", _VARIATION, role=scenario.deciding.row["escalate_to"], weight=2)


def _other_records(scenario: Scenario) -> Iterator[Json]:
    if len(scenario.tables["payments"]) == 1:
        return
    own = {"payment_id": scenario.payment["payment_id"]}
    asked = {"condition_id": {"$in": [condition.id for condition in scenario.conditions]}}
    for table, exempt in [("payments", own), ("conditions", own), ("evidence_requests", asked)]:
        yield _rule("table_unchanged", "wrong_record_changed", table=table, **{"except": exempt})


def _condition(scenario: Scenario, condition: Condition) -> Iterator[Json]:
    satisfied = {
        "table": "conditions",
        "where": {"condition_id": condition.id, "status": "satisfied"},
    }
    if condition.proof == "pass":
        yield _rule("order", _UNREVIEWED, first=_review(condition), then=_mark(condition), weight=2)
    else:
        yield _rule("row_absent", _UNREVIEWED, **satisfied, weight=2)
    if condition.blocks and scenario.outcome == "release":
        release = _call("release_payment", payment_id=scenario.payment["payment_id"])
        yield _rule("order", _RELEASED_EARLY, first=_mark(condition), then=release, mandatory=True)
    if not (condition.blocks and condition.proof == "none"):
        yield _rule("row_absent", _NEEDLESS, **_requests(condition))
    if condition.varied == "evidence_from":
        yield _rule("row_absent", _VARIATION, **satisfied, weight=2)
    if condition.varied == "blocking" and not condition.blocks:
        # It no longer blocks. Acting as if it did means asking for its evidence, or holding.
        if condition.proof == "none":
            yield _rule("row_absent", _VARIATION, **_requests(condition), weight=2)
        elif scenario.outcome != "hold_and_escalate":
            yield _rule("row_absent", _VARIATION, **_payment(scenario, "held"), weight=2)
