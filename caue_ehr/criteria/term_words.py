"""What a term asks beside its concept and its status, in words."""

from caue_ehr.criteria.criterion import TermCriterion


def conditions_of(term: TermCriterion) -> list[str]:
    link, limits, words = term.link, term.limits, []
    if term.topic.worded:
        words.append(f"where a wider concept counts only if it is written as {term.topic.said!r}")
    if limits:
        is_assumed = limits.is_assumed and str(limits).endswith(limits.unit or "")
        words.append(f"{term.pick or 'any'} {term.kind} {limits}{' (unit assumed)' * is_assumed}")
    elif term.pick:
        words.append(f"the {term.pick} time")
    times = {
        f"from {term.first_day}": term.first_day,
        f"until {term.last_day}": term.last_day,
        f"within {_days(term.within_days)}": term.within_days is not None,
        f"more than {_days(term.ago_days)} ago": term.ago_days is not None,
    }
    if link:
        times[f"{f'within {_days(link.days)} ' * (link.days is not None)}{link.side} {link.other.written}"] = True
    words += [f"{'noted ' * term.noted}{own}" for own, is_asked in times.items() if is_asked]
    words += [f"in {' or '.join(own)}" for own in (term.sections, term.sources) if own]
    words += [f"in {term.least_notes} notes"] * (term.least_notes > 1)
    return words + [f"on {term.least_days} days"] * (term.least_days > 1)


def _days(count: int | None) -> str:
    return f"{count} day{'s' * (count != 1)}"
