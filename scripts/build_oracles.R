# What lavaan and psych make of the tables that build_oracles.py writes. A column f2_0 is an item of f2.
folder <- commandArgs(trailingOnly = TRUE)[1]

fit_of <- function(model, data, factors, likelihood) {
  fit <- suppressWarnings(lavaan::cfa(model, data, se = "none", likelihood = likelihood))
  indices <- c("chisq", "df", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "srmr")
  standardised <- lavaan::lavInspect(fit, "std")
  c(as.list(lavaan::fitMeasures(fit, indices)), list(
    loadings = as.list(rowSums(standardised$lambda[, factors])),
    correlations = unclass(standardised$psi[factors, factors]),
    has_negative_variance = any(diag(lavaan::lavInspect(fit, "est")$theta) < 0)
  ))
}

reliability_of <- function(items) {
  items[[ncol(items)]] <- -items[[ncol(items)]]  # each factor's last item is reversed
  unique <- psych::fa(items, nfactors = 1, fm = "ml")$uniquenesses
  list(alpha = psych::alpha(items, warnings = FALSE)$total$raw_alpha, omega = 1 - sum(unique) / sum(cor(items)))
}

results <- list(lavaan = as.character(packageVersion("lavaan")), psych = as.character(packageVersion("psych")))
for (name in c("plain", "common", "heywood")) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  items <- split(names(data), sub("_.*", "", names(data)))
  lines <- paste(names(items), "=~", sapply(items, paste, collapse = " + "))
  if (name == "common") {
    lines <- c(lines, paste("g =~", paste0("1*", names(data), collapse = " + ")), paste0("g ~~ 0*", names(items)))
  }
  model <- paste(lines, collapse = "\n")
  results[[name]] <- list(model = model)
  for (likelihood in c("normal", "wishart")) {
    results[[name]][[likelihood]] <- fit_of(model, data, names(items), likelihood)
  }
  if (name == "plain") {
    results$reliability <- lapply(items, function(own) reliability_of(data[own]))
  }
}
jsonlite::write_json(results, file.path(folder, "lavaan.json"), auto_unbox = TRUE, digits = 10)
