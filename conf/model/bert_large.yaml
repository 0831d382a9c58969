# BERT-large with seeded weights: 24 layers of width 1024.
layers: 24
hidden: 1024
heads: 16
vocab: 30528
positions: 512
