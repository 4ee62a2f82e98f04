use crate::support::Sandbox;

#[test]
fn missing_gpu_fails_without_cpu_fallback() {
    let sandbox = Sandbox::new();
    for backend in ["cuda", "wgpu"] {
        let output = sandbox.run(&format!(
            "predict one.fasta --backend {backend} --device 99"
        ));
        output.assert_error("error: ");
        assert_eq!(output.stdout, "");
    }
}

/// Adapter 0 may be a software one, as in CI.
#[cfg(feature = "wgpu")]
#[test]
fn model_trained_on_either_backend_scores_equally_on_both() {
    use crate::support::TRAIN;
    const WGPU: &str = "--backend wgpu --device 0";

    let sandbox = Sandbox::new();
    sandbox.run_ok(&format!("{TRAIN} {WGPU} --out gpu"));
    sandbox.run_ok(&format!("{TRAIN} --out cpu"));
    for model in ["gpu", "cpu"] {
        let [on_gpu, on_cpu] = [WGPU, ""]
            .map(|flags| sandbox.evaluate_q8(&format!("--model {model} --precision f32 {flags}")));
        assert!(
            on_cpu > 90.0 && (on_gpu - on_cpu).abs() < 0.2,
            "{model}: {on_gpu} and {on_cpu}"
        );
    }
}
