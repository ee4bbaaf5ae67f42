dataset: crowds-control
