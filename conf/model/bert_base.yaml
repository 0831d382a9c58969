# BERT-base with seeded weights: 12 layers of width 768.
layers: 12
hidden: 768
heads: 12
vocab: 30528
positions: 512
preset: base
