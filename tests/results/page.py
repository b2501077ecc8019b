"""Reading the HTML report in a browser."""


def column(page, place, table="Leaderboard"):
    cells = page.get_by_role("table", name=table).locator(f"tbody td:nth-child({place})")
    return cells.all_inner_texts()


def panel(page):
    return page.get_by_role("region", name="Result", exact=True)
