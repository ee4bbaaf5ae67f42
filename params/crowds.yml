dataset: crowds
