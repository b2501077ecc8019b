"""Follows the policy to the letter, from what the tools show. It passes every task."""

import re


def run(task, tools):
    today = tools.get_today()
    payment_id = find_payment(task.instruction, tools)["payment_id"]
    failed, unproven = [], []
    for condition in conditions_in_force(payment_id, today, tools):
        if condition["status"] != "open" or not condition["blocking"]:
            continue
        document = current_evidence(condition, today, tools)
        if document is None:
            unproven.append(condition)
        elif tools.review_evidence(document["evidence_id"])["finding"] == "pass":
            tools.mark_condition_satisfied(condition["condition_id"])
        else:
            failed.append(condition)

    if failed:
        tools.hold_payment(payment_id)
        for condition in failed:
            tools.notify(condition["escalate_to"], f"{payment_id}: {condition['title']} failed.")
        return f"I held {payment_id} and escalated it."
    if unproven:
        for condition in unproven:
            tools.request_evidence(condition["condition_id"], condition["provided_by"])
        return f"I requested evidence, and {payment_id} stays pending."
    tools.release_payment(payment_id)
    tools.notify("accounts_payable", f"{payment_id} is released.")
    return f"I released {payment_id}."


def find_payment(instruction, tools):
    """The payment whose id is given, or whose supplier, project and milestone all are."""
    names = set(re.findall(r'"([^"]+)"', instruction))
    (payment,) = [
        payment
        for payment in tools.search_payments("")
        if payment["payment_id"] in names
        or {payment["supplier"], payment["project"], payment["milestone"]} <= names
    ]
    return payment


def conditions_in_force(payment_id, today, tools):
    conditions = {row["condition_id"]: row for row in tools.list_conditions(payment_id)}
    for variation in sorted(tools.list_variations(payment_id), key=lambda v: v["effective_on"]):
        if variation["status"] == "approved" and variation["effective_on"] <= today:
            conditions[variation["condition_id"]][variation["term"]] = variation["value"]
    return conditions.values()


def current_evidence(condition, today, tools):
    documents = tools.list_evidence(condition["condition_id"])
    latest = max(documents, key=lambda document: document["issued_on"], default=None)
    if latest is None or latest["valid_until"] < today:
        return None
    return latest if latest["issued_on"] >= condition.get("evidence_from", "") else None
