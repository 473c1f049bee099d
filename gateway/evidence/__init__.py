"""The kinds of evidence that something is wrong, one file a kind.

`health` and `presence` say yes or no. All the others give each signal a score, which `limits`
turns into a symptom. They share the interface in `interface`, and `kinds` lists them.
"""
