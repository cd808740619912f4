# Prints the name of the GPU that the package will use, or says why there is none and fails.
if (!cudakmeans::gpu_available()) {
  message(paste(utils::capture.output(cudakmeans::gpu_diagnose()), collapse = "\n"))
  quit(status = 1)
}
cat(cudakmeans::gpu_devices()$name[1])
