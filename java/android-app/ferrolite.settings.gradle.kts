gradle.beforeProject {
  configurations.configureEach {
    if (!name.endsWith("Classpath")) return@configureEach
    val isUnitTest = "UnitTest" in name
    resolutionStrategy.dependencySubstitution {
      val ferrolite = module("dev.ferrolite:ferrolite-litert:0.1.0")
      for (suffix in listOf("", "-api", "-gpu", "-gpu-api", "-select-tf-ops")) {
        substitute(module("org.tensorflow:tensorflow-lite$suffix")).using(ferrolite)
        substitute(module("com.google.ai.edge.litert:litert$suffix")).using(ferrolite)
      }
      // Local tests run on a desktop JVM, and so need the jar's native libraries.
      if (isUnitTest) {
        substitute(module("dev.ferrolite:ferrolite-android"))
          .using(module("dev.ferrolite:ferrolite:0.1.0"))
      }
    }
  }
}

// A plug-in from outside the app may load Google's C library. It keeps that, without the classes.
gradle.afterProject {
  val runtimes = Regex("(tensorflow-lite|litert)(-gpu|-select-tf-ops)?")
  val googles = configurations.flatMap { it.dependencies }.filter { runtimes.matches(it.name) }
  if (googles.isNotEmpty() && !projectDir.startsWith(rootDir)) {
    val archives = configurations.detachedConfiguration(*googles.toTypedArray())
    archives.isTransitive = false
    val libraries =
      tasks.register<Jar>("cLibraries") {
        destinationDirectory = layout.buildDirectory.dir("c-libraries")
        duplicatesStrategy = DuplicatesStrategy.EXCLUDE
        from({ archives.map { zipTree(it) } }) { include("jni/**/*.so") }
        eachFile { path = path.replaceFirst("jni", "lib") }
      }
    dependencies.add("runtimeOnly", files(libraries))
  }
}
