# terra's rasters: each cell is a row, in terra's order of cells, and each layer a column.

is_raster <- function(x) {
  isS4(x) && inherits(x, "SpatRaster")
}

# A reader (R/input-table-readers.R) that takes whole lines of the raster at a time. A categorical
# layer becomes a factor.
raster_reader <- function(raster) {
  if (!terra::hasValues(raster)) {
    stop("the raster has no values.")
  }
  shape <- dim(raster)
  done <- 0
  read <- function(wanted) {
    lines <- min(shape[1L] - done, block_rows(shape[2L] * shape[3L]))
    if (lines == 0) {
      return(NULL)
    }
    cells <- terra::values(raster, row = done + 1, nrows = lines, dataframe = TRUE)
    done <<- done + lines
    stats::setNames(cells, names(raster))
  }
  list(names = names(raster), columns = shape[3L], read = read, close = function() NULL)
}

# A raster on the grid of `raster`, with a layer for each column of `values`. The layers are called
# `name`, with a number if there are several.
values_as_raster <- function(values, raster, name) {
  layers <- NCOL(values)
  result <- terra::setValues(terra::rast(raster, nlyrs = layers), values)
  names(result) <- if (layers == 1L) name else paste0(name, seq_len(layers))
  result
}
