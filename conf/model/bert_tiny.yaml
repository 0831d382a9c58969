# A toy BERT with seeded weights: 3 layers of width 64. Builds in a moment.
layers: 3
hidden: 64
heads: 4
vocab: 512
positions: 512
