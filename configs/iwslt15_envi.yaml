# The paper's English-Vietnamese task: dev is tst2012, test is tst2013. Scores are on tokenised text.
extends: paper
data:
  corpus: iwslt15_envi
  max_length: 80
text:
  min_count: 5  # The cut-off of the word lists that Stanford published with this corpus.
forcing:
  k: 3.5
