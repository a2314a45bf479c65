"""Tables for a paper, as Markdown and as LaTeX. Users' text stays text in both."""

import re
import unicodedata
from collections.abc import Sequence

from faultbench.report.document import Best, Table, numeric_columns, text_rows

_ROWS_A_TABLE = 40  # a float cannot break across pages
_LONG = 30  # letters; a column with longer cells wraps
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "µ": r"$\mu$",
    "²": "$^2$",
    "³": "$^3$",
}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_OWN_CAPITALS = ("gamma", "delta", "theta", "lambda", "xi", "pi", "sigma", "phi", "psi", "omega")
_OPENING = r"""% Compile this file, \input it into a paper, or copy a table and the two commands below.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\fbopen{}\def\fbclose{}
\else
  \def\fbopen{\documentclass{article}\usepackage{graphicx}\usepackage[margin=2cm]{geometry}\begin{document}}
  \def\fbclose{\end{document}}
\fi
\fbopen
% With graphicx loaded, a table that is too wide shrinks to the line.
\providecommand{\fbfit}[1]{\sbox0{#1}%
  \ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{#1}}\fi\fi\usebox0}
% A letter that pdfLaTeX is not set up for shows as its code.
\providecommand{\fbletter}[2]{%
  \ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}
"""


def markdown(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        escaped = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(text)).replace("\n", " ")
        return f"**{escaped}**" if isinstance(text, Best) else escaped

    def one(table: Table) -> str:
        rule = ["--:" if numeric else "---" for numeric in numeric_columns(table.frame)]
        header, *body = (list(map(escape, row)) for row in [table.frame.columns, *text_rows(table.frame)])
        lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])
        return f"## {escape(table.title)}\n\n{lines}\n\n{escape(table.caption)}\n"

    return "\n".join(map(one, tables))


def latex(tables: Sequence[Table]) -> str:
    """Each table has a caption, and the label tab:NAME. No package is needed."""
    floats = []
    for table in tables:
        rows = [list(table.frame.columns), *text_rows(table.frame)]
        wraps = [max(len(str(cell)) for cell in column) > _LONG for column in zip(*rows, strict=True)]
        box = rf"\parbox[t]{{{0.75 / max(len(wraps) - 1, 1) + 0.1 * (len(wraps) > 4):.2f}\linewidth}}"
        header, *body = (
            " & ".join(
                rf"{box}{{\raggedright {_escape(cell)}\strut}}" if wrapped else _escape(cell)
                for cell, wrapped in zip(row, wraps, strict=True)
            )
            + r" \\"
            for row in rows
        )
        alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(table.frame))
        for part, start in enumerate(range(0, len(body), _ROWS_A_TABLE), 1):
            caption = f"{table.title}. {table.caption}".strip() if part == 1 else f"{table.title}, continued."
            floats += [
                r"\begin{table}[htbp]",
                r"\centering\small",
                rf"\caption{{{_escape(caption)}}}",
                rf"\label{{tab:{table.name}{'' if part == 1 else f'-{part}'}}}",
                r"\smallskip",
                rf"\fbfit{{\begin{{tabular}}{{{alignment}}}",
                *(r"\hline", header, r"\hline", *body[start : start + _ROWS_A_TABLE], r"\hline"),
                r"\end{tabular}}",
                r"\end{table}",
                "",
            ]
    return "\n".join([_OPENING, *floats, r"\fbclose", ""])


def _escape(text: str) -> str:
    escaped = "".join(map(_letter, str(text)))
    if isinstance(text, Best):
        return rf"\textbf{{{escaped}}}"
    return escaped


def _letter(mark: str) -> str:
    if mark in _LATEX or not mark.isprintable():
        return _LATEX.get(mark, " ")
    if greek := _GREEK.fullmatch(unicodedata.name(mark, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if name in _OWN_CAPITALS or (greek[1] == "SMALL" and "α" <= mark <= "ω" and name != "omicron"):  # noqa: RUF001
            return rf"$\{name if greek[1] == 'SMALL' else name.capitalize()}$"
    return mark if mark.isascii() else rf"\fbletter{{{mark}}}{{{ord(mark):04X}}}"
