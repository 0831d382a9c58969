# BERT-large with seeded weights: 24 layers of width 1024.
layers: 24
hidden: 1024
heads: 16
vocab: 30528
positions: 512
preset: large
training_graph: nv/bert-large/bert-large-uncased_L_24_H_1024_A_16_V_30528_S_512_Dp_0.1_optimized_layer_norm_opset12
