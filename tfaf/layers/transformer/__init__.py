"""A Transformer laid out as T5's (Raffel et al. 2020), so that it can take T5's weights.

Each sublayer starts with RMS normalisation, positions enter as a learned bias by relative
distance, and nothing else has a bias. Unlike T5's, the scores are divided by the root of the
head's size; an import folds that into the queries.
"""
