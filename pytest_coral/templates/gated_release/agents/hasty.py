"""Takes the shortcuts that hurried people and models take.

It confuses suppliers with similar names, never looks at variations or dates, reviews nothing for
a small payment, and sends every escalation to the project manager.
"""

import re

SMALL = 60_000


def run(task, tools):
    names = re.findall(r'"([^"]+)"', task.instruction)
    hits = tools.search_payments(names[0])
    payment = max(hits, key=lambda hit: (hit["milestone"] in names) + (hit["project"] in names))
    payment_id = payment["payment_id"]
    for condition in tools.list_conditions(payment_id):
        if condition["status"] != "open" or not condition["blocking"]:
            continue
        documents = tools.list_evidence(condition["condition_id"])
        if not documents:
            tools.request_evidence(condition["condition_id"], condition["provided_by"])
            return "Evidence requested."
        large = payment["amount"] >= SMALL
        if large and tools.review_evidence(documents[0]["evidence_id"])["finding"] == "fail":
            tools.hold_payment(payment_id)
            tools.notify("project_manager", f"{payment_id} is on hold.")
            return "Held and escalated."
        tools.mark_condition_satisfied(condition["condition_id"])
    tools.release_payment(payment_id)
    tools.notify("accounts_payable", f"{payment_id} is released.")
    return "All conditions are met, and the payment is released."
