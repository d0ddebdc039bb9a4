# New, narrow Transformers that learn from the fine-tuned t5-small, which --teacher names. An arm
# whose updates cost more has fewer of them, so that all arms train for about the same time.
# Run it with `tfaf experiment`.
extends: student_new
data:
  train: {source: data/ted-enfr/train.en.gz, target: data/ted-enfr/train.fr.gz}
  dev: {source: data/ted-enfr/tst2013.en.xml, target: data/ted-enfr/tst2013.fr.xml}
  test: {source: data/ted-enfr/tst2014.en.xml, target: data/ted-enfr/tst2014.fr.xml}
model: {heads: 8}  # As many as the teacher has, so that each head can follow one of its own.
student: {targets: references}
train:
  epochs: 1000
  validate_steps: null
  max_steps: 2400
  batch_tokens: 1024
  warmup_steps: 400
  guided_alignment: 0
  lanes: 1
forcing: {gamma: 1, cache_attention: true}
experiment:
  seeds: [1]
  methods: [tf]
  arms:
    aaf: {train.method: aaf, train.max_steps: 1750}
    translations-guided:
      {student.targets: translations, train.guided_alignment: 0.3, train.max_steps: 2300}
