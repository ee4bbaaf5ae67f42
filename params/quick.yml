# Every notebook in under a minute, on simulated data. The results mean nothing.
preset: quick
datasets: [demo]
seeds: 1
origins: 2
corpus: {sizes: [40], repeats: 1, keep: 60}
trials: 12
updates: 4
long_updates: 20
unseen_runs: 1
batch_edges: 300
posts_training: {panels: 60, updates: 20}
off_grid_runs: 6
trained: [gcn, gat, gin, graphsage, sgc, odnet, ndcn, sinn, disknet, unigo-s, unigo-tuned]
real_updates: 2
resamples: 200
ablations: {family: [HK + noise], supernode_share: [0.1], learning_rate: [0.001]}
ablation_seeds: 1
stance_model: cross-encoder/nli-deberta-v3-xsmall
