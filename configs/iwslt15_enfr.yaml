# The paper's English-French task: dev is tst2013, test is tst2014, with the authors' word lists.
extends: paper
data:
  corpus: iwslt15_enfr
  max_length: 64
forcing:
  k: 3.0
evaluation:
  detokenize: moses
  language: fr
