"""What the built-in analyses measure. Each analysis in `builtin` judges and draws the result.

The modules here serve every analysis: scale scores, subgroups, weights, and the wording of evidence.
Each package serves a family of analyses, and its first line names them.
"""
