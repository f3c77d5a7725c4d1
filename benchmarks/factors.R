# lavaan's chi-squared and CPU time for a model and a table, for factors.py. A column `group` makes it three steps.
suppressMessages(library(lavaan))
paths <- commandArgs(trailingOnly = TRUE)
model <- readLines(paths[1])
data <- read.csv(paths[2])
group <- if ("group" %in% names(data)) "group"
steps <- if (is.null(group)) list("") else list("", "loadings", c("loadings", "intercepts"))
for (equal in steps) {
  spent <- system.time(fit <- suppressWarnings(
    cfa(model, data, missing = "fiml", group = group, group.equal = equal, se = "none")
  ))
  cat(format(fitMeasures(fit, c("chisq", "df", "cfi")), digits = 12), spent[[1]] + spent[[2]], "\n")
}
