dataset: reddit
