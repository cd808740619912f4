# docs/ holds the repository's own pages, so the site goes elsewhere.
destination: site

template:
  bootstrap: 5

reference:
  - title: k-means
    contents:
      - kmeans_cuda
      - kmeans_by
      - kmeans_path
      - silhouette_cuda
      - latest_centers
      - ends_with(".kmeans_cuda")
      - adapters
  - title: Nearest neighbours
    contents:
      - neighbors_cuda
      - neighbors_within
      - neighbors_index
      - as_neighbors
      - NeighborsCudaParam
  - title: Data
    contents:
      - matrix_file
      - write_matrix_file
      - streamed_tables
      - gpu_array
      - gpu_array-methods
      - gpu_array-generics
      - gpu_reduce
      - gpu_gemm
      - gpu_update
      - gpu_pointer
  - title: GPUs and the installation
    contents:
      - gpu_available
      - gpu_diagnose
      - gpu_select
      - gpu_memory
      - multiply_with_scalar
      - cudakmeans-package

articles:
  - title: Guides
    navbar: ~
    contents:
      - cudakmeans
      - segmentation
      - installing
      - switching
      - neighbors
      - arrays
      - large-data
      - exactness
