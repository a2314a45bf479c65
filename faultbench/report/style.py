"""The colours of every chart. The page swaps each for a CSS variable, so charts follow its theme."""

# name: (light, dark). The hues are Okabe and Ito's, which colour-blind readers can tell apart.
THEME = {
    "paper": ("#ffffff", "#14181d"),
    "ink": ("#1c2530", "#e4e8ed"),
    "muted": ("#5f6b78", "#9aa6b2"),
    "rule": ("#dde2e8", "#323b45"),
    "panel": ("#f4f6f8", "#1d232a"),
    "normal": ("#0072b2", "#56b4e9"),
    "fault": ("#d55e00", "#ff8b45"),
    "green": ("#008a65", "#2fd0a4"),
    "pink": ("#b85c91", "#e79cc6"),
    "amber": ("#b87f00", "#f0c04a"),
    "violet": ("#6a51c9", "#ab9af2"),
}
PAPER, INK, MUTED, RULE, _, NORMAL, FAULT, GREEN, PINK, AMBER, VIOLET = (c for c, _ in THEME.values())
SERIES = (NORMAL, FAULT, GREEN, PINK, AMBER, VIOLET, MUTED, INK)


def shortened(name: str, most: int = 34) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"
