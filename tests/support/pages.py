"""Checks that every page in a browser must pass."""

from axe_playwright_python.sync_playwright import Axe

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}
# The WCAG 2.2 rule on the size of targets is off by default.
_OPTIONS = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}


def accessibility_faults(page):
    """What axe-core finds in either theme at either width, and any width at which the page does not fit."""
    faults = set()
    for size in (PHONE, LAPTOP):
        page.set_viewport_size(size)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.add(f"too wide for {size['width']}")
        for theme in ("dark", "light"):
            page.emulate_media(color_scheme=theme)
            # Only the colours differ between the themes.
            only = {"runOnly": ["color-contrast", "link-in-text-block"]} if theme == "dark" else {}
            found = Axe().run(page, options=_OPTIONS | only).response["violations"]
            faults |= {
                f"{rule['id']}, {theme}, {size['width']}: {node['html'][:100]} {node['failureSummary']}"
                for rule in found
                for node in rule["nodes"]
            }
    return sorted(faults)
