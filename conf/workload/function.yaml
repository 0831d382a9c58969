# Your own Python function, with no file of config: workload=function function=bench.make
launcher: function
