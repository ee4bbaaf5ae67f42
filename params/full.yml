# The published results, on 2 cores: `make figures`.
preset: full
datasets: [delhi, us-election, un-votes]
panels: [delhi, us-election, un-votes, reddit, us-senate, us-masks, swiss-communes, clinicians, crowds]
seeds: 3
origins: 5

# 01_synthesis: the paper's grid of 320 graphs, and its count of kept runs.
corpus: {sizes: [500, 1000, 2000, 3000], repeats: 5, keep: 3878}

# 02_rule_fits
trials: 30

# 03_pretraining and 03b_gated_network. ODNET costs 20 times what the others do, and so it sets `updates`.
updates: 2500
long_updates: 15000
unseen_runs: 6
batch_edges: 8000

# 03c_posts_network
posts_training: {panels: 160000, updates: 36000}

# 03d_influence_network. On a processor without bfloat16, float32 is much the faster.
society_batches: 80
societies_in_a_batch: 10000
influence_training: {epochs: 16, precision: bfloat16}

# 04_real_data, 04b_paper_protocol and 05b_pretraining_on_panels: one window an update.
trained: [gcn, gat, gin, graphsage, sgc, odnet, ndcn, sinn, disknet, unigo-s, unigo-tuned]
real_updates: 200
resamples: 2000

# 05_ablations: points that span each range of the paper's A.5. The unchanged model has 50 supernodes,
# 3 layers, a KL weight of 0.001 and no dropout.
ablations:
  family: [HK, FJ + noise, HK + noise]
  supernodes: [10, 30, 100]
  supernode_share: [0.001, 0.01, 0.2]
  layers: [2, 4, 6]
  kl_weight: [0, 0.2, 1, 10]
  dropout: [0.1, 0.25]
  learning_rate: [0.01, 0.001, 0.0001]
ablation_seeds: 2

# 06b_labeller_accuracy: learn from the tweets and score them, from the folder "stance" in UNIGO_DATA.
measure_stance: true
learn_probe: true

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
off_grid_runs: 120
chronos: true
ets_python: .venv-ets/bin/python
