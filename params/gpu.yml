# A longer schedule, for a GPU: `make figures PRESET=params/gpu.yml`. It has not been run or timed.
preset: gpu
datasets: [delhi, us-election, un-votes]
panels: [delhi, us-election, un-votes, reddit, us-senate, us-masks, swiss-communes, clinicians, crowds]
seeds: 5
origins: 5
corpus: {sizes: [500, 1000, 2000, 3000], repeats: 5, keep: 3878}
trials: 30
updates: 20000
long_updates: 100000
unseen_runs: 20
batch_edges: 64000
posts_training: {panels: 200000, updates: 60000}
society_batches: 200
societies_in_a_batch: 10000
influence_training: {epochs: 16, precision: bfloat16}
trained: [gcn, gat, gin, graphsage, sgc, odnet, ndcn, sinn, disknet, unigo-s, unigo-tuned]
real_updates: 2000
resamples: 2000
ablations:
  family: [HK, HK by node, HK by community, FJ + noise, HK + noise, FJ + HK + noise]
  supernodes: [10, 20, 30, 40, 60, 70, 80, 90, 100]
  supernode_share: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
  layers: [2, 4, 5, 6]
  kl_weight: [0, 0.2, 0.4, 0.6, 0.8, 1, 2, 5, 10]
  dropout: [0.1, 0.2, 0.25]
  learning_rate: [0.01, 0.001, 0.0001]
ablation_seeds: 3
measure_stance: true

# 09c_planning_a_study
pupil_counts: [60, 150, 300, 600, 1200]
wave_counts: [2, 3, 4, 6]
influences: [0.1, 0.2, 0.3]
selections: [0, 1]
surveys: 50

# 03d_influence_network, 09b_influence_checks and 10_benchmark
influence_seeds: 100
plain_seeds: 40
rule_runs: 100
off_grid_runs: 600
chronos: true
ets_python: .venv-ets/bin/python
