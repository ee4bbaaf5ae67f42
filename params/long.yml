# 03_pretraining for the leading models alone, with the preset's long_updates.
longer: true
