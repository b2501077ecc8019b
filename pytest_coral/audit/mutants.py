"""The `mutants` probe: small bugs in the reference that no check notices.

Such a change may be harmless, so each is a warning and not a finding.
"""

from __future__ import annotations

from pytest_coral.audit.bench import Bench, Conclusion, NotApplicable
from pytest_coral.audit.recording import program_name
from pytest_coral.audit.rewriting import imported_modules, mutants_of
from pytest_coral.results.items import count

_MAX_MUTANTS = 25


def mutants(bench: Bench) -> Conclusion:
    reference = bench.best_reference
    listing = bench.listing(reference.submission)
    modules = imported_modules(bench.task, listing) or [
        entry for entry in listing.entries if entry.name == program_name(bench)
    ]
    modules = [module for module in modules if module.name.endswith(".py")]
    tried, unnoticed = 0, []
    with bench.short_timeout():
        for mutant in mutants_of(modules, _MAX_MUTANTS):
            tried += 1
            result = bench.run_folder({mutant.file: mutant.source}, reference.submission)
            if not bench.is_better(reference.result.score, result.score):
                unnoticed.append(mutant.description)
    if not tried:
        raise NotApplicable("The reference has no Python function that could be changed.")
    detail = f"The checks notice {tried - len(unnoticed)} of {count(tried, 'small change')}."
    warnings = tuple(f"No check notices this change to the reference: {u}" for u in unnoticed)
    return Conclusion("ok", "\n".join([detail, *unnoticed]), warnings=warnings)
