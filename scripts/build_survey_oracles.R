# Called by build_survey_oracles.py, with the folder that holds its tables.
suppressMessages(library(survey))
folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) read.csv(file.path(folder, name), stringsAsFactors = TRUE)
write <- function(value, name) jsonlite::write_json(value, file.path(folder, name), digits = 10)

# Effects. survey corrects errors for the number of clusters; Stata's rule counts the coefficients too.
profiles <- read("conjoint.csv")
effects <- function(weights) {
  design <- svydesign(~person, weights = weights, data = profiles)
  contrasts <- function(formula, wanted = NULL) {
    fit <- svyglm(formula, design)
    own <- if (is.null(wanted)) fit else svycontrast(fit, wanted)
    stata <- sqrt((nrow(profiles) - 1) / (nrow(profiles) - fit$rank))
    data.frame(name = names(coef(own)), estimate = unname(coef(own)), se = as.vector(SE(own)) * stata)
  }
  design <- update(design, cell = droplevels(interaction(job, school, sep = "_")))
  # The mean of the differences between two lists of cells.
  between <- function(one, other) {
    setNames(rep(c(1, -1), each = length(one)) / length(one), paste0("cell", c(one, other)))
  }
  jobs <- function(job, schools) between(paste0(job, "_", schools), paste0("clerk_", schools))
  schools <- function(school, jobs) between(paste0(jobs, "_", school), paste0(jobs, "_ba"))
  list(
    additive = contrasts(rating ~ job + school + sex)[-1, ],
    constrained = contrasts(rating ~ 0 + cell + sex, list(
      jobcook = jobs("cook", c("ba", "none", "phd")), jobdoctor = jobs("doctor", c("ba", "phd")),
      schoolnone = schools("none", c("clerk", "cook")), schoolphd = schools("phd", c("clerk", "cook", "doctor")),
      sexm = c(sexm = 1)
    )),
    means = do.call(rbind, lapply(c("job", "school", "sex"), function(name) {
      contrasts(reformulate(name, "rating", intercept = FALSE))
    })),
    interactions = tail(contrasts(rating ~ job * sex + school), 2)
  )
}
write(list(plain = effects(rep(1, nrow(profiles))), weighted = effects(profiles$weight)), "effects.json")

# Toplines. A respondent's answer is its share of the sittings on each option.
sittings <- read("poll.csv")
people <- sittings[sittings$repeat. == 0, c("id", "sex", "region", "weight")]
for (item in c("i1", "i2")) for (option in 1:3) {
  people[[paste0(item, "_", option)]] <- as.vector(tapply(sittings[[item]] == option, sittings$id, mean, na.rm = TRUE))
}
toplines <- function(design) {
  groups <- list(all = TRUE, female = people$sex == "female", male = people$sex == "male")
  do.call(rbind, lapply(names(groups), function(group) {
    do.call(rbind, lapply(grep("^i._", names(people), value = TRUE), function(name) {
      own <- svymean(reformulate(name), design[rep_len(groups[[group]], nrow(people)), ], na.rm = TRUE)
      data.frame(group = group, name = name, share = unname(coef(own)), se = as.vector(SE(own)))
    }))
  }))
}
totals <- c("(Intercept)" = 1, sexmale = 0.3, regionnorth = 0.2, regionwest = 0.5) * nrow(people)
raked <- function(design) {
  calibrate(design, ~ sex + region, totals,
    calfun = "raking", epsilon = 1e-12)
}
plain <- svydesign(~1, weights = rep(1, nrow(people)), data = people)
weighted <- svydesign(~1, weights = ~weight, data = people)
designs <- list(plain = plain, weighted = weighted, raked = raked(plain), both = raked(weighted))
write(lapply(designs, toplines), "survey.json")
