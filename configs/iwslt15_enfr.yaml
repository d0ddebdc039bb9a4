# The paper's English-French task: dev is tst2013, test is tst2014, with the authors' word lists.
extends: paper
data:
  corpus: iwslt15_enfr
  max_length: 64
text:
  target_language: fr
evaluation:
  detokenize: moses
