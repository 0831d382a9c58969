# A ResNet-50 input pipeline in worker processes of our own, under mpirun for several instances.
_target_: runner.launchers.image_loader.ImageLoader
