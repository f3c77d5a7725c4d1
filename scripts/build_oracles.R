# What lavaan and psych make of the tables that build_oracles.py writes. A column f2_0 is an item of f2.
folder <- commandArgs(trailingOnly = TRUE)[1]

indices <- c("chisq", "df", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "srmr")

fit_of <- function(model, data, factors, likelihood, missing = "listwise") {
  fit <- suppressWarnings(lavaan::cfa(model, data, se = "none", likelihood = likelihood, missing = missing))
  standardised <- lavaan::lavInspect(fit, "std")
  c(as.list(lavaan::fitMeasures(fit, indices)), list(
    loadings = as.list(rowSums(standardised$lambda[, factors])),
    correlations = unclass(standardised$psi[factors, factors]),
    has_negative_variance = any(diag(lavaan::lavInspect(fit, "est")$theta) < 0)
  ))
}

# The three steps, and then the scalar model with the planted loading and intercept let go.
steps_of <- function(model, data, missing) {
  fit_with <- function(equal, partial = "") {
    suppressWarnings(lavaan::cfa(
      model, data, group = "group", group.equal = equal, group.partial = partial, se = "none", missing = missing
    ))
  }
  both <- c("loadings", "intercepts")
  fits <- list(
    configural = fit_with(""), metric = fit_with("loadings"), scalar = fit_with(both),
    partial = fit_with(both, c("f0=~f0_1", "f0_1~1", "f1_2~1"))
  )
  estimates <- lavaan::lavInspect(fits$partial, "est")
  c(lapply(fits, function(fit) as.list(lavaan::fitMeasures(fit, indices))), list(
    intercepts = sapply(estimates, function(own) own$nu["f1_2", 1]),
    factor_means = unname(lapply(estimates, function(own) own$alpha[1:3, 1])),
    factor_variances = unname(lapply(estimates, function(own) diag(own$psi)[1:3]))
  ))
}

items_of <- function(data) {
  columns <- setdiff(names(data), "group")
  split(columns, sub("_.*", "", columns))
}

model_of <- function(items, has_common_factor) {
  lines <- paste(names(items), "=~", sapply(items, paste, collapse = " + "))
  if (has_common_factor) {
    lines <- c(lines, paste("g =~", paste0("1*", unlist(items), collapse = " + ")), paste0("g ~~ 0*", names(items)))
  }
  paste(lines, collapse = "\n")
}

reliability_of <- function(items) {
  items[[ncol(items)]] <- -items[[ncol(items)]]  # each factor's last item is reversed
  unique <- psych::fa(items, nfactors = 1, fm = "ml")$uniquenesses
  list(alpha = psych::alpha(items, warnings = FALSE)$total$raw_alpha, omega = 1 - sum(unique) / sum(cor(items)))
}

results <- list(lavaan = as.character(packageVersion("lavaan")), psych = as.character(packageVersion("psych")))
for (name in c("plain", "common", "heywood", "gaps", "common_gaps", "unpaired")) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  items <- items_of(data)
  model <- model_of(items, startsWith(name, "common"))
  results[[name]] <- list(model = model)
  for (likelihood in c("normal", "wishart")) {
    results[[name]][[likelihood]] <- fit_of(model, data, names(items), likelihood, if (anyNA(data)) "fiml" else "listwise")
  }
  if (name == "plain") {
    results$reliability <- lapply(items, function(own) reliability_of(data[own]))
  }
}
model <- "f =~ f0_0 + f0_1 + f0_2 + f0_3\nf ~ f1_0 + f1_1\nf0_1 ~~ f0_2"
results$predictors <- list(model = model)
for (name in c("plain", "gaps")) {
  data <- read.csv(file.path(folder, paste0(name, ".csv")))
  fit <- lavaan::sem(model, data, se = "none", fixed.x = FALSE, missing = if (anyNA(data)) "fiml" else "listwise")
  results$predictors[[name]] <- as.list(lavaan::fitMeasures(fit, indices))
}
data <- read.csv(file.path(folder, "groups.csv"))
results$groups <- list(
  fiml = steps_of(model_of(items_of(data), FALSE), data, "fiml"),
  listwise = steps_of(model_of(items_of(data), FALSE), data, "listwise"),
  common = steps_of(model_of(items_of(data), TRUE), data, "fiml")
)
jsonlite::write_json(results, file.path(folder, "lavaan.json"), auto_unbox = TRUE, digits = 10)
